package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// Resolution is all that a request refers to. It is read once, so that what
// is authorised is what runs.
type Resolution struct {
	// Steps are those of the request, its runbook and its deploy templates, or
	// of the runbook for its automated cleaning.
	Steps []model.Step
	// Cleaning is the runbook for automated cleaning, if there is one.
	// NamedByNode is set if driver_info chose it, and not the configuration.
	Cleaning    *model.Runbook
	NamedByNode bool
	// Children are the child nodes that Steps run on.
	Children []*model.Node
	// Versions has one entry for each deploy template in use.
	Versions []string
	// Notes name the steps that are left out.
	Notes []string
}

// Version tells one state of a record from every other.
func Version(r model.Record) string { return fmt.Sprint(r.UUID, "@", r.UpdatedAt.UnixMicro()) }

// ResolveRequest completes a request with its deploy templates, and binds it to the
// runbook for automated cleaning and the child nodes that it has now.
func (f *Flows) ResolveRequest(r store.Reader, n *model.Node, work lifecycle.Work, request *model.Request) (Resolution, error) {
	for _, step := range request.Steps {
		if err := f.checkAllowed(work, step); err != nil {
			return Resolution{}, err
		}
	}
	var found Resolution
	var err error
	switch {
	case work == lifecycle.DeployWork:
		found.Versions, err = addTemplates(r, n, request)
		request.Steps, found.Notes = f.withoutDisallowed(work, request.Steps)
		found.Steps = request.Steps
	case cleansUnasked(work, *request) && f.CleansAutomatically(n):
		found, err = f.resolveCleaning(r, n)
		if work == lifecycle.TearDownWork && errors.Is(err, model.Invalid) {
			// The workload ends all the same, and the cleaning then fails.
			found, err = Resolution{}, nil
		}
	default:
		found.Steps = request.Steps
	}
	if err != nil {
		return Resolution{}, err
	}
	if found.Children, err = childrenReached(r, n, found.Steps); err != nil {
		return Resolution{}, err
	}
	request.Approval = &model.Approval{CleaningRunbook: runbookVersion(found.Cleaning)}
	for _, child := range found.Children {
		request.Approval.Children = append(request.Approval.Children, child.Holding())
	}
	return found, nil
}

// cleansUnasked reports whether work leads to an automated cleaning, if that is on.
func cleansUnasked(work lifecycle.Work, request model.Request) bool {
	return work == lifecycle.TearDownWork || (work == lifecycle.CleanWork && request.Verb != lifecycle.Clean)
}

func (f *Flows) resolveCleaning(r store.Reader, n *model.Node) (Resolution, error) {
	runbook, err := f.cleaningRunbook(r, n)
	if err != nil || runbook == nil {
		return Resolution{}, err
	}
	found := Resolution{Cleaning: runbook, NamedByNode: f.runbookOfNode(n) != ""}
	found.Steps, found.Notes = f.withoutDisallowed(lifecycle.CleanWork, stepsOf(runbook))
	return found, nil
}

func childrenReached(r store.Reader, n *model.Node, steps []model.Step) ([]*model.Node, error) {
	if !slices.ContainsFunc(steps, func(s model.Step) bool { return s.OnChildren }) {
		return nil, nil
	}
	children, err := store.Nodes.Where(r, store.Equal("parent_node", n.UUID))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(children, func(child *model.Node) bool {
		return !slices.ContainsFunc(steps, func(s model.Step) bool {
			return s.OnChildren && (len(s.OnlyChildren) == 0 || slices.Contains(s.OnlyChildren, child.UUID))
		})
	}), nil
}
