package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/ingot-metal/ingot/internal/agent/manager"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// The agent's own hardware manager. Its version changes when the steps do.
const (
	managerName    = "IngotHardwareManager"
	managerVersion = "2"
)

func stepKinds() []proto.StepKind {
	return []proto.StepKind{proto.Clean, proto.Deploy, proto.Service}
}

// managers holds the added hardware managers, once they have described themselves.
type managers struct {
	mu     sync.Mutex
	loaded bool
	list   []*manager.Manager
}

// addedManagers fails while any of them is broken, and with it all steps and inspections.
func (a *Agent) addedManagers(ctx context.Context) ([]*manager.Manager, error) {
	a.managers.mu.Lock()
	defer a.managers.mu.Unlock()
	if a.managers.loaded {
		return a.managers.list, nil
	}
	// A manager looks for its hardware, whose driver may still be loading.
	if programs, _ := os.ReadDir(a.settings.ManagerDir); len(programs) > 0 {
		if err := a.host.settle(ctx); err != nil {
			return nil, err
		}
	}
	list, err := manager.Load(ctx, a.settings.ManagerDir, a.journal)
	if err == nil {
		err = a.checkNames(list)
	}
	if err != nil {
		return nil, err
	}
	for _, m := range list {
		a.log.Info("using a hardware manager", "name", m.Name, "version", m.Version)
	}
	a.managers.list, a.managers.loaded = list, true
	return list, nil
}

// checkNames lets a name be taken only once, and one of the agent's only by a declared override.
func (a *Agent) checkNames(list []*manager.Manager) error {
	owners := map[string]string{}
	for _, kind := range stepKinds() {
		for _, s := range a.steps(kind) {
			owners[string(kind)+" step "+s.Name], owners["step "+s.Name] = managerName, managerName
		}
	}
	for _, c := range a.collectors() {
		owners["collector "+c.name] = managerName
	}
	var errs []error
	claim := func(m *manager.Manager, what string, builtIn, override bool) {
		switch owner := owners[what]; {
		case owner != "" && owner != managerName:
			errs = append(errs, fmt.Errorf("the %s is offered by both %s and %s", what, owner, m.Name))
		case builtIn && !override:
			errs = append(errs, fmt.Errorf(`the %s of %s has a built-in name; rename it, or declare "override": true`, what, m.Name))
		case !builtIn && override:
			errs = append(errs, fmt.Errorf("the %s of %s is declared an override, but the agent has none of that name", what, m.Name))
		}
		owners[what] = m.Name
	}
	names := []string{managerName}
	for _, m := range list {
		if slices.Contains(names, m.Name) {
			errs = append(errs, fmt.Errorf("two hardware managers are named %s", m.Name))
		}
		names = append(names, m.Name)
		for _, s := range m.Steps {
			for _, kind := range s.Flows {
				claim(m, string(kind)+" step "+s.Name, owners["step "+s.Name] != "", s.Override)
			}
		}
		for _, c := range m.Collectors {
			claim(m, "collector "+c.Name, owners["collector "+c.Name] == managerName, c.Override)
		}
	}
	return errors.Join(errs...)
}

func managerVersions(list []*manager.Manager) map[string]string {
	versions := map[string]string{managerName: managerVersion}
	for _, m := range list {
		versions[m.Name] = m.Version
	}
	return versions
}

// stepsByManager returns the steps of one kind, without those that are overridden.
func (a *Agent) stepsByManager(list []*manager.Manager, kind proto.StepKind) map[string][]step {
	steps := map[string][]step{managerName: a.steps(kind)}
	for _, m := range list {
		for _, s := range m.Steps {
			if slices.Contains(s.Flows, kind) {
				steps[managerName] = slices.DeleteFunc(steps[managerName], func(own step) bool { return own.Name == s.Name })
				steps[m.Name] = append(steps[m.Name], step{Step: s.Step, kinds: s.Flows, run: runManaged(m, s, kind)})
			}
		}
	}
	return steps
}

// managedResult keeps what a manager prints from passing for the agent's own proof of an erase.
type managedResult struct {
	Manager string          `json:"manager"`
	Output  json.RawMessage `json:"output"`
}

func runManaged(m *manager.Manager, s manager.Step, kind proto.StepKind) func(context.Context, stepCall) (any, error) {
	return func(ctx context.Context, c stepCall) (any, error) {
		var call manager.Call
		if err := errors.Join(decode(c.params, &call), decode(c.args, &call.Args)); err != nil {
			return nil, err
		}
		call.Flow = kind
		out, err := m.RunStep(ctx, s, call)
		if err != nil {
			return nil, err
		}
		return managedResult{m.Name, out}, nil
	}
}
