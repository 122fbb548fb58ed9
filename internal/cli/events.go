package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
)

func (a *app) eventsCommand() *cobra.Command {
	var node string
	var limit uint
	command := a.command("events", "Follow what happens to nodes, until Ctrl-C", "ingot events\ningot events --node web1 -o json",
		func(ctx context.Context, s *session, _ []string) error {
			if s.command.Flags().Changed("node") && node == "" {
				return usagef("--node is empty")
			}
			var printed uint
			for event, err := range s.api.Events(ctx, client.EventFilter{Node: node, History: true}) {
				switch {
				case ctx.Err() != nil:
					return nil
				case err != nil:
					return err
				case event.Missed:
					s.note("warning: some events may have been missed; 'ingot node history' has them")
				case event.Kind == client.Refetch:
					if s.note("Following events."); s.format == formatCSV {
						s.csv([]string{"created_at", "node_uuid", "node_name", "severity", "event_type", "user", "event"})
					}
				case event.Kind == client.HistoryAdded:
					printed++
					if err := cmp.Or(s.event(event), s.err); err != nil || printed == limit {
						return err
					}
				case event.Gone:
					s.note("%s is gone.", cmp.Or(string(event.NodeName), event.NodeUUID))
				}
			}
			return nil
		})
	command.Flags().StringVar(&node, "node", "", "only those of this `NODE`")
	command.Flags().UintVar(&limit, "limit", 0, "stop after this `NUMBER` of events")
	return command
}

// event prints one line, or one YAML document, so that a reader need not wait for the end.
func (p *printer) event(e client.Event) error {
	switch p.format {
	case formatTable:
		p.line("%s  %s  %s  %s", when(e.CreatedAt.Time), cmp.Or(string(e.NodeName), e.NodeUUID), e.Severity, e.Text)
	case formatCSV:
		p.csv([]string{e.CreatedAt.Format(time.RFC3339Nano), e.NodeUUID, string(e.NodeName), e.Severity, string(e.Type), string(e.User), e.Text})
	case formatYAML:
		p.line("---")
		return p.emit(e)
	case formatJSON:
		data, err := json.Marshal(e)
		p.writeQuoted(string(data) + "\n")
		return err
	}
	return nil
}
