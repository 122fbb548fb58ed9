// Package manager runs hardware managers: programs that add steps and
// collectors to the agent, or replace its own.
package manager

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	describeTime = time.Minute
	collectTime  = 5 * time.Minute
	stepTime     = time.Hour
	// maxSeconds is the longest time limit that a manager can ask for.
	maxSeconds = 30 * 24 * 3600
)

// Manager is a program, and what it said when asked to describe itself.
type Manager struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Supported is false if the machine lacks the hardware; the manager is then left out.
	Supported  *bool       `json:"supported"`
	Steps      []Step      `json:"steps"`
	Collectors []Collector `json:"collectors"`

	path string
	log  io.Writer
}

// Offer is what steps and collectors have in common.
type Offer struct {
	// Override says that the name is one of the agent's own, and is meant to be.
	Override bool `json:"override"`
	// Timeout is in seconds.
	Timeout float64 `json:"timeout"`
}

// Step is a step that a manager offers.
type Step struct {
	proto.Step
	Offer
	Flows []proto.StepKind `json:"flows"`
}

// Collector is a collector that a manager offers.
type Collector struct {
	Name string `json:"name"`
	Offer
}

// Load asks each program in dir to describe itself. One that cannot is an
// error, since the agent's own step would otherwise run in place of its override.
func Load(ctx context.Context, dir string, log io.Writer) (managers []*Manager, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		m := &Manager{path: filepath.Join(dir, e.Name()), log: log}
		if err := m.describe(ctx); err != nil {
			return nil, fmt.Errorf("hardware manager %s: %w", e.Name(), err)
		}
		if m.Supported == nil || *m.Supported {
			managers = append(managers, m)
		}
	}
	return managers, nil
}

var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

func (m *Manager) describe(ctx context.Context) error {
	out, err := m.run(ctx, describeTime, nil, nil, "describe")
	if err != nil {
		return err
	}
	return m.parse(out)
}

func (m *Manager) parse(description []byte) error {
	// A misspelt "override" or "priority" must not pass for a default.
	decoder := json.NewDecoder(bytes.NewReader(description))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(m); err != nil {
		return fmt.Errorf("its description: %w", err)
	}
	if m.Supported != nil && !*m.Supported {
		return nil
	}
	if !validName.MatchString(m.Name) || m.Version == "" || len(m.Version) > 64 {
		return errors.New("its description needs a name of letters, digits, _ and -, and a version, each of at most 64 bytes")
	}
	var errs []error
	for i, s := range m.Steps {
		errs = append(errs, s.check("step", s.Name))
		if len(s.Flows) == 0 {
			m.Steps[i].Flows = []proto.StepKind{proto.Clean}
		}
		if slices.ContainsFunc(s.Flows, func(k proto.StepKind) bool {
			return k != proto.Clean && k != proto.Deploy && k != proto.Service
		}) {
			errs = append(errs, fmt.Errorf("the flows of step %s must be among clean, deploy and service", s.Name))
		}
		if s.Erases != proto.NoErasure {
			errs = append(errs, fmt.Errorf("step %s cannot declare erases, since nothing that a manager prints is certified", s.Name))
		}
		if s.Priority < 0 || !slices.Contains([]string{"", "deploy", "raid", "management"}, s.Interface) {
			errs = append(errs, fmt.Errorf("step %s needs a priority of 0 or more, and the interface deploy, raid or management", s.Name))
		}
	}
	for _, c := range m.Collectors {
		errs = append(errs, c.check("collector", c.Name))
	}
	return errors.Join(errs...)
}

func (o Offer) check(kind, name string) error {
	if !validName.MatchString(name) || o.Timeout < 0 || o.Timeout > maxSeconds {
		return fmt.Errorf("%s %.64q needs a name of letters, digits, _ and -, and a timeout of at most %d seconds", kind, name, maxSeconds)
	}
	return nil
}

func (o Offer) limit(fallback time.Duration) time.Duration {
	return cmp.Or(time.Duration(o.Timeout*float64(time.Second)), fallback)
}

// Call is what a step reads on its standard input.
type Call struct {
	Flow  proto.StepKind             `json:"flow"`
	Args  map[string]json.RawMessage `json:"args"`
	Node  json.RawMessage            `json:"node"`
	Ports json.RawMessage            `json:"ports"`
}

// RunStep returns what the step printed, which is JSON or nothing.
func (m *Manager) RunStep(ctx context.Context, s Step, call Call) (json.RawMessage, error) {
	// A shell script has no JSON reader.
	env := []string{"INGOT_FLOW=" + string(call.Flow)}
	for name, raw := range call.Args {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		if len(text) <= maxVariable {
			env = append(env, "INGOT_ARG_"+name+"="+text)
		}
	}
	out, err := m.run(ctx, s.limit(stepTime), call, env, "step", s.Name)
	if err == nil && len(out) > 0 && !json.Valid(out) {
		err = errors.New("it printed something that is not JSON; messages belong on standard error")
	}
	if err != nil {
		return nil, fmt.Errorf("step %s of %s: %w", s.Name, m.Name, err)
	}
	if len(out) == 0 {
		return nil, nil
	}
	return out, nil
}

// Collect gives a collector the data so far, and returns the members that it printed.
func (m *Manager) Collect(ctx context.Context, c Collector, data any) (members map[string]json.RawMessage, err error) {
	out, err := m.run(ctx, c.limit(collectTime), data, nil, "collect", c.Name)
	if err == nil && json.Unmarshal(out, &members) != nil {
		err = errors.New("it must print a JSON object")
	}
	return members, err
}
