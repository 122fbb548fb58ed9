//go:build soak

package soak

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/store/storetest"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

var (
	length = flag.Duration("length", 5*time.Minute, "how long the load and the faults go on; each kind of fault comes at least once")
	lease  = flag.Duration("lease", 20*time.Second, "the servers' lease, by which the faults are timed")
)

const (
	machines  = 8
	poolNodes = 4
	tenants   = 6
	// pace is each worker's rest between two requests.
	pace = 400 * time.Millisecond
)

// soak is three servers, their database, and what the test knows of both.
type soak struct {
	*testing.T
	// spare is down, except in a failover, after which the two have changed places.
	postgres, spare *storetest.Postgres
	servers         []*process
	// image is a file that stands for a kernel and a ramdisk.
	image string
	// avoided is the server that a load balancer would have taken out.
	avoided atomic.Pointer[process]
	trap    atomic.Pointer[trap]
	over    atomic.Bool
	ledger  ledger
	// holders names, for each node of the pool, the allocation that has it.
	holders sync.Map

	mu    sync.Mutex
	tally map[string]int
}

func TestSoak(t *testing.T) {
	s := &soak{T: t, postgres: storetest.StartPostgres(t), spare: storetest.NewPostgres(t), tally: map[string]int{}}
	s.startServers()
	var work []func()
	for i := range machines {
		work = append(work, s.newMachine(i).live)
	}
	s.fillPool()
	for range tenants {
		work = append(work, s.rent)
	}
	work = append(work, func() { s.note(s.ledger.write(s.pick)) })

	var workers sync.WaitGroup
	finish := func() {
		s.over.Store(true)
		workers.Wait()
	}
	defer finish()
	for _, once := range work {
		workers.Go(func() {
			for ; !s.over.Load() && !s.Failed(); time.Sleep(pace + rand.N(pace)) {
				once()
			}
		})
	}
	s.injectFaults()
	finish()

	s.ledger.audit(t, s.pick())
	s.auditPool()
	s.tally["acknowledged writes checked at the end"] = s.ledger.count()
	for _, what := range slices.Sorted(maps.Keys(s.tally)) {
		t.Logf("%6d  %s", s.tally[what], what)
	}
	for _, what := range []string{"resets", "allocations granted", "allocations refused", "tenancies ended", "acknowledged writes checked at the end"} {
		if s.tally[what] == 0 {
			t.Errorf("the run proves nothing, as it had no %s", what)
		}
	}
	for _, p := range s.servers {
		if strings.Contains(p.output(), "panic") {
			t.Errorf("%s has panicked", p.name)
		}
	}
}

// startServers starts all three at once on the empty database.
func (s *soak) startServers() {
	program := filepath.Join(s.TempDir(), "ingot")
	if output, err := exec.Command("go", "build", "-o", program, "../../cmd/ingot").CombinedOutput(); err != nil {
		s.Fatalf("%v: %s", err, output)
	}
	database, images := storetest.OnHosts(s.T, s.postgres.NewDatabase(s.T), s.postgres, s.spare), s.TempDir()
	must(s.T, os.WriteFile(filepath.Join(images, "image"), []byte("never booted"), 0o600))
	s.image = filepath.Join(images, "image")
	for _, name := range []string{"a", "b", "c"} {
		p := newProcess(s.T, name, fmt.Sprintf(`[database]
connection = %s
[conductor]
sync_power_state_interval = 5
file_url_allowed_paths = %s
[netboot]
boot_address = 127.0.0.1
tftp_port = 0
http_port = %d
agent_port = %d
[fake]
deploy_delay = 0.1,0.4
[ingot]
lease_time = %v
reset_pause = 0.2
power_poll_interval = 0.2
`, database, images, porttest.Free(s.T), porttest.Free(s.T), lease.Seconds()))
		p.prepare = func(c *exec.Cmd) { c.Path, c.Env = program, []string{} }
		must(s.T, os.WriteFile(filepath.Join(p.dir, "seal.key"), []byte(strings.Repeat("ab", 32)), 0o600))
		p.launch()
		s.servers = append(s.servers, p)
	}
	for _, p := range s.servers {
		p.awaitHealth()
	}
}

func (s *soak) pick() *process {
	for {
		if p := s.servers[rand.IntN(len(s.servers))]; p != s.avoided.Load() {
			return p
		}
	}
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally[what]++
}

// note counts a request that failed as one may during a fault. Its commit can
// still be on its way, so the caller is held back for a moment.
func (s *soak) note(err error) {
	if err == nil {
		return
	}
	if code := status(err); code != 0 && code != 503 && code != 409 {
		s.Errorf("a request got: %v", err)
	}
	s.count(fmt.Sprintf("requests that got %s", map[int]string{0: "no answer", 409: "409", 503: "503"}[status(err)]))
	time.Sleep(time.Second)
}

// settle returns a node once it is at rest.
func (s *soak) settle(node string) *client.Node {
	last := &client.Node{}
	if !waitFor(func() bool {
		n, err := s.pick().api.GetNode(s.Context(), node)
		if err == nil {
			last = n
		}
		return err == nil && atRest(n)
	}) {
		s.Errorf("%s does not come to rest: %s", node, last.Raw)
	}
	return last
}
