package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	maxBurnInSeconds = 30 * 24 * 3600
	maxBurnInWorkers = 4096
)

type burnInResult struct {
	Workers int64 `json:"workers"`
	Seconds int64 `json:"seconds"`
	Rounds  int64 `json:"rounds"`
}

// burnInCPU keeps the processors busy with one computation, and fails if any
// of them ever gets a different answer.
func burnInCPU(ctx context.Context, c stepCall) (any, error) {
	// json.Number also takes "60", as command-line clients send it.
	var args struct {
		Timeout json.Number `json:"timeout"`
		CPU     json.Number `json:"cpu"`
	}
	var params struct {
		Node struct {
			Info struct {
				Timeout json.Number `json:"agent_burnin_cpu_timeout"`
				CPU     json.Number `json:"agent_burnin_cpu_cpu"`
			} `json:"driver_info"`
		} `json:"node"`
	}
	if errors.Join(decode(c.args, &args), decode(c.params, &params)) != nil {
		return nil, errors.New("burnin_cpu: timeout and cpu must be whole numbers")
	}
	seconds, err := cmp.Or(args.Timeout, params.Node.Info.Timeout, "86400").Int64()
	if err != nil || seconds < 1 || seconds > maxBurnInSeconds {
		return nil, fmt.Errorf("burnin_cpu: timeout must be 1 to %d seconds", maxBurnInSeconds)
	}
	workers, err := cmp.Or(args.CPU, params.Node.Info.CPU, "0").Int64()
	if err != nil || workers < 0 || workers > maxBurnInWorkers {
		return nil, fmt.Errorf("burnin_cpu: cpu must be 0 (all) to %d", maxBurnInWorkers)
	}
	workers = cmp.Or(workers, int64(runtime.NumCPU()))

	want, deadline := burnInRound(), time.Now().Add(time.Duration(seconds)*time.Second)
	var rounds atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error {
			for ctx.Err() == nil {
				if !bytes.Equal(burnInRound(), want) {
					return errors.New("burnin_cpu: a processor computed a wrong result")
				}
				if rounds.Add(1); time.Now().After(deadline) {
					return nil
				}
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	return burnInResult{workers, seconds, rounds.Load()}, err
}

// burnInRound mixes integer, floating-point and vector work into one digest.
func burnInRound() []byte {
	random, digest := rand.NewChaCha8([32]byte{}), sha256.New()
	block := make([]byte, 4096)
	for range 64 {
		_, _ = random.Read(block) // never fails
		sum := 0.0
		for _, b := range block {
			sum += math.Sqrt(float64(b) + sum/3)
		}
		fmt.Fprint(digest, math.Float64bits(sum))
		digest.Write(block)
	}
	return digest.Sum(nil)
}
