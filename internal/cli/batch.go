package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lifecycle"
	"github.com/ingot-metal/ingot/internal/model"
)

// These bound what one command asks of the server at a time.
const (
	maxRequests = 8
	maxWaits    = 64
)

// failures are the errors of a command that acts on several things.
type failures []error

func (f failures) Error() string { return errors.Join(f...).Error() }

// An outcome is what became of one of the things that a command names.
type outcome struct {
	Target string `json:"target"`
	OK     bool   `json:"ok"`
	Result string `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
	// The states are known only after a wait.
	ProvisionState lifecycle.State  `json:"provision_state,omitempty"`
	PowerState     model.PowerState `json:"power_state,omitempty"`

	err error
}

// A batch is the outcomes of a command, in the order of its arguments. One
// that fails does not stop the others.
type batch []*outcome

func newBatch(targets []string) batch {
	var b batch
	seen := map[string]bool{}
	for _, target := range targets {
		if !seen[target] {
			seen[target] = true
			b = append(b, &outcome{Target: target})
		}
	}
	return b
}

// each runs act, side by side, for those that have not failed.
func (b batch) each(limit int, act func(*outcome) error) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, o := range b {
		if o.err == nil {
			group.Go(func() error {
				o.err = act(o)
				return nil
			})
		}
	}
	_ = group.Wait() // The errors are in the outcomes.
}

// request makes a request for each target, and notes result where it succeeds.
func (b batch) request(result string, act func(target string) error) batch {
	b.each(maxRequests, func(o *outcome) error {
		o.Result = result
		return act(o.Target)
	})
	return b
}

// report prints the outcomes and returns the failures among them.
func (b batch) report(p *printer) error {
	var failed failures
	for _, o := range b {
		if o.OK = o.err == nil; o.OK {
			if p.format == formatTable {
				p.line("%s: %s", o.Target, o.Result)
			}
			continue
		}
		o.Result, o.Error = "", o.err.Error()
		if _, namesNode := errors.AsType[*client.Failure](o.err); namesNode {
			failed = append(failed, o.err)
		} else {
			failed = append(failed, fmt.Errorf("%s: %w", o.Target, o.err))
		}
	}
	if p.format == formatJSON {
		if err := p.json(b); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return failed
	}
	return nil
}

// waiting holds the flags --wait and --timeout.
type waiting struct {
	wait    bool
	timeout timeout
}

func (w *waiting) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&w.wait, "wait", false, "return when the work ends, and fail if it fails")
	command.Flags().Var(&w.timeout, "timeout", "wait at most this long, such as 90 (seconds) or 20m; implies --wait")
}

// follow runs wait for each node whose request was accepted, if the user asked
// to wait. It returns the node as last seen and the words for its success.
func (w *waiting) follow(ctx context.Context, b batch, wait func(context.Context, string) (*client.Node, string, error)) {
	if !w.wait && w.timeout == 0 {
		return
	}
	if w.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(w.timeout))
		defer cancel()
	}
	b.each(maxWaits, func(o *outcome) error {
		node, result, err := wait(ctx, o.Target)
		o.Result = result
		where := ""
		if node != nil {
			o.ProvisionState, o.PowerState = node.ProvisionState, node.PowerState
			where = fmt.Sprintf(" in %q", node.ProvisionState)
		}
		switch {
		case ctx.Err() == nil || !errors.Is(err, ctx.Err()):
			return err
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("timed out after %s%s; the work goes on (see 'ingot node why')", &w.timeout, where)
		default:
			return fmt.Errorf("stopped waiting%s; the work goes on", where)
		}
	})
}

// A timeout is a duration that can also be given in bare seconds, as in Ironic's client.
type timeout time.Duration

// String is empty for none, which keeps a default out of the help.
func (t *timeout) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (t *timeout) Type() string { return "duration" }

func (t *timeout) Set(value string) error {
	if _, err := strconv.Atoi(value); err == nil {
		value += "s"
	}
	d, err := time.ParseDuration(value)
	if err != nil || d <= 0 {
		return errors.New("expected a time above zero, such as 90 or 20m")
	}
	*t = timeout(d)
	return nil
}
