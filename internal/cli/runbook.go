package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
)

type runbook struct {
	UUID   string        `json:"uuid,omitempty"`
	Name   string        `json:"name"`
	Steps  []client.Step `json:"steps"`
	Public bool          `json:"public,omitempty"`
	Owner  string        `json:"owner,omitempty"`
	Extra  model.Object  `json:"extra,omitempty"`
}

func runbookPath(name string) string { return "/v1/runbooks/" + client.Segment(name) }

func (a *app) runbookCommand() *cobra.Command {
	show := a.command("show RUNBOOK", "Show a runbook", "ingot runbook show CUSTOM_WIPE",
		func(ctx context.Context, s *session, args []string) error {
			reply, err := s.get(ctx, runbookPath(args[0]))
			if err != nil {
				return err
			}
			return s.record(reply)
		})
	remove := a.command("delete RUNBOOK...", "Remove runbooks", "ingot runbook delete CUSTOM_WIPE",
		func(ctx context.Context, s *session, names []string) error {
			return newBatch(names).request("deleted", func(name string) error {
				return s.api.Do(ctx, http.MethodDelete, runbookPath(name), nil, nil)
			}).report(s.printer)
		})
	return group("runbook", "Keep named lists of steps for cleaning and servicing", a.runbookCreate(), a.runbookList(), show, remove)
}

func (a *app) runbookCreate() *cobra.Command {
	var book runbook
	var steps string
	var extra []string
	var command *cobra.Command
	command = a.command("create", "Create a runbook",
		`ingot runbook create --name CUSTOM_WIPE --steps '[{"interface": "deploy", "step": "erase_devices"}]'`,
		func(ctx context.Context, s *session, _ []string) (err error) {
			if book.Steps, err = readSteps("steps", steps, command.InOrStdin()); err != nil {
				return err
			}
			if book.Extra, err = parsePairs("extra", extra); err != nil {
				return err
			}
			// The API demands an order on every step, but a list already has one.
			if !slices.ContainsFunc(book.Steps, func(step client.Step) bool { return step.Order != nil }) {
				for i := range book.Steps {
					book.Steps[i].Order = new(i + 1)
				}
			}
			var reply json.RawMessage
			if err := s.api.Do(ctx, http.MethodPost, "/v1/runbooks", book, &reply); err != nil {
				return err
			}
			return s.record(reply)
		})
	flags := command.Flags()
	flags.StringVar(&book.Name, "name", "", "the runbook's `NAME`")
	flags.StringVar(&steps, "steps", "", "a list of `STEPS` in JSON or YAML: the text, a file, or - for standard input")
	flags.BoolVar(&book.Public, "public", false, "let every project use it")
	flags.StringVar(&book.Owner, "owner", "", "the `PROJECT` that owns it")
	flags.StringArrayVar(&extra, "extra", nil, "a note of your own, as `KEY=VALUE`; repeatable")
	// These fail only for a flag that does not exist.
	_ = command.MarkFlagRequired("name")
	_ = command.MarkFlagRequired("steps")
	return command
}

func (a *app) runbookList() *cobra.Command {
	return a.command("list", "List runbooks", "ingot runbook list", func(ctx context.Context, s *session, _ []string) error {
		books, err := s.list(ctx, "/v1/runbooks", "runbooks", url.Values{"detail": {"true"}})
		if err != nil {
			return err
		}
		return presentList(s.printer, books, []string{"UUID", "NAME", "STEPS"}, func(book runbook) []string {
			names := make([]string, len(book.Steps))
			for i, step := range book.Steps {
				names[i] = step.Name()
			}
			return []string{book.UUID, book.Name, strings.Join(names, ", ")}
		})
	})
}
