package cli

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
)

// explainPath addresses what Ingot can tell about a node beyond Ironic's API.
func explainPath(node, what string) string {
	return "/ingot/v1/nodes/" + client.Segment(node) + "/" + what
}

type why struct {
	ProvisionState string    `json:"provision_state"`
	Summary        string    `json:"summary"`
	Operation      string    `json:"operation"`
	Step           string    `json:"step"`
	WaitingFor     string    `json:"waiting_for"`
	Since          time.Time `json:"since"`
	TimesOutAt     time.Time `json:"times_out_at"`
	LastSign       struct {
		What string    `json:"what"`
		At   time.Time `json:"at"`
	} `json:"last_sign"`
	LastError string   `json:"last_error"`
	Next      []string `json:"next"`
}

func (a *app) nodeWhy() *cobra.Command {
	return a.command("why NODE", "Say what a node is waiting for and what to do next", "ingot node why web1",
		func(ctx context.Context, s *session, args []string) error {
			reply, err := s.get(ctx, explainPath(args[0], "why"))
			if err != nil {
				return err
			}
			return present(s.printer, reply, s.printWhy)
		})
}

func (p *printer) printWhy(w why) {
	sign := w.LastSign.What
	if !w.LastSign.At.IsZero() {
		sign += " at " + whenFromNow(w.LastSign.At)
	}
	rows := [][]string{
		{"State", w.ProvisionState}, {"Operation", w.Operation}, {"Step", w.Step}, {"Waiting for", w.WaitingFor},
		{"Since", whenFromNow(w.Since)}, {"Times out", whenFromNow(w.TimesOutAt)},
		{"Last sign", sign}, {"Last error", w.LastError},
	}
	p.line("%s", w.Summary)
	p.line("")
	p.table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	p.bullets("Next", w.Next)
}

func whenFromNow(t time.Time) string {
	switch gap := time.Until(t).Round(time.Second); {
	case t.IsZero():
		return ""
	case gap > 0:
		return fmt.Sprintf("%s (in %s)", when(t), gap)
	default:
		return fmt.Sprintf("%s (%s ago)", when(t), -gap)
	}
}

func (p *printer) bullets(title string, items []string) {
	if len(items) == 0 {
		return
	}
	p.line("")
	p.line("%s:", title)
	for _, item := range items {
		p.line("  - %s", item)
	}
}

// A describedStep is a step that a node offers or that a plan holds.
type describedStep struct {
	Interface      string       `json:"interface"`
	Step           string       `json:"step"`
	Priority       int          `json:"priority"`
	Abortable      bool         `json:"abortable"`
	InBand         bool         `json:"in_band"`
	Source         string       `json:"source"`
	PrioritySource string       `json:"priority_source"`
	Args           model.Object `json:"args"`
	ArgsInfo       map[string]struct {
		Required bool `json:"required"`
	} `json:"argsinfo"`
}

func (s describedStep) name() string { return s.Interface + "." + s.Step }

func (s describedStep) runsIn() string {
	if s.InBand {
		return "agent"
	}
	return "server"
}

// parameters lists the arguments that the step takes, the optional ones in brackets.
func (s describedStep) parameters() string {
	names := slices.Sorted(maps.Keys(s.ArgsInfo))
	for i, name := range names {
		if !s.ArgsInfo[name].Required {
			names[i] = "[" + name + "]"
		}
	}
	return strings.Join(names, " ")
}

type offeredSteps struct {
	Clean   []describedStep `json:"clean"`
	Deploy  []describedStep `json:"deploy"`
	Service []describedStep `json:"service"`
	Notes   []string        `json:"notes"`
}

func (a *app) nodeSteps() *cobra.Command {
	return a.command("steps NODE", "List the clean, deploy and service steps that a node offers",
		"ingot node steps web1\ningot node steps web1 -o json   # with a description of each argument",
		func(ctx context.Context, s *session, args []string) error {
			reply, err := s.get(ctx, explainPath(args[0], "steps"))
			if err != nil {
				return err
			}
			return present(s.printer, reply, func(offered offeredSteps) {
				rows := [][]string{{"KIND", "STEP", "PRIORITY", "RUNS IN", "ABORTABLE", "ARGUMENTS"}}
				add := func(kind string, steps []describedStep) {
					for _, step := range steps {
						rows = append(rows, []string{
							kind, step.name(), strconv.Itoa(step.Priority), step.runsIn(), yesNo(step.Abortable), step.parameters(),
						})
					}
				}
				add("clean", offered.Clean)
				add("deploy", offered.Deploy)
				add("service", offered.Service)
				s.table(rows)
				s.bullets("Notes", offered.Notes)
			})
		})
}

type plan struct {
	Target   string          `json:"target"`
	From     string          `json:"from"`
	To       string          `json:"to"`
	Steps    []describedStep `json:"steps"`
	Complete bool            `json:"complete"`
	Notes    []string        `json:"notes"`
	Digest   string          `json:"digest"`
}

// plan prints what request would do to each node.
func (s *session) plan(ctx context.Context, nodes batch, request client.ProvisionRequest) error {
	var failed failures
	plans := []model.Object{}
	for _, node := range nodes {
		var reply model.Object
		if err := s.api.Do(ctx, http.MethodPost, explainPath(node.ident, "plan"), request, &reply); err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", node.Target, err))
			continue
		}
		plans = append(plans, reply.With("target", node.Target))
	}
	if err := present(s.printer, plans, s.printPlans); err != nil {
		return err
	}
	if len(failed) > 0 {
		return failed
	}
	return nil
}

func (p *printer) printPlans(plans []plan) {
	for i, plan := range plans {
		if i > 0 {
			p.line("")
		}
		p.line("%s would go from %s to %s.", plan.Target, plan.From, plan.To)
		rows := [][]string{{"#", "STEP", "PRIORITY", "RUNS IN", "SOURCE", "PRIORITY FROM", "ARGUMENTS"}}
		for n, step := range plan.Steps {
			rows = append(rows, []string{
				strconv.Itoa(n + 1), step.name(), strconv.Itoa(step.Priority), step.runsIn(), step.Source, step.PrioritySource, string(step.Args),
			})
		}
		if len(plan.Steps) > 0 {
			p.table(rows)
		}
		if !plan.Complete {
			p.line("This plan is not complete: some steps are known only once the work is under way.")
		}
		p.bullets("Notes", plan.Notes)
		if plan.Digest != "" {
			p.line("")
			p.line("To run this plan and no other, give --plan %s in place of --dry-run.", plan.Digest)
		}
	}
}
