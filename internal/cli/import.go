package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/cli/ironicimport"
	"github.com/ingot-metal/ingot/internal/model/manifest"
)

func (a *app) importCommand() *cobra.Command {
	var (
		ironic  app
		secrets string
		skip    []string
		dryRun  bool
	)
	command := a.command("import", "Take over the records and states of a running Ironic, touching no machine",
		`ingot import --from http://ironic.example.com:6385 --dry-run
ingot import --from-cloud old --secrets passwords.csv --skip db7`, func(ctx context.Context, s *session, _ []string) error {
			if (ironic.url == "") == (ironic.cloud == "") {
				return usagef("give either --from or --from-cloud")
			}
			var amendments []manifest.Record
			var problems []manifest.Remark
			if secrets != "" {
				var err error
				if amendments, problems, err = readFleet(secrets, s.command.InOrStdin()); err != nil {
					return err
				}
				for i := range problems {
					problems[i].Place = secrets + " " + problems[i].Place
				}
			}
			snapshot, err := ironic.readIronic(ctx, skip)
			if err != nil {
				return fmt.Errorf("reading Ironic: %w", err)
			}
			snapshot.Amend(secrets, amendments)
			if problems = append(problems, snapshot.Problems...); len(snapshot.Records)+len(problems) == 0 {
				return errors.New("found nothing to import; a project's login sees only that project's nodes")
			}
			return s.submitFleet(ctx, "/ingot/v1/import", manifest.Request{Records: snapshot.Records, DryRun: dryRun},
				manifest.Result{Problems: problems, Notes: snapshot.Notes})
		})
	flags := command.Flags()
	flags.StringVar(&ironic.url, "from", "", "Ironic's `URL`; a Keystone token is taken from $IRONIC_TOKEN")
	flags.StringVar(&ironic.cloud, "from-cloud", "", "take Ironic's URL and login from the entry `NAME` in clouds.yaml")
	flags.StringVar(&secrets, "secrets", "", "a `FILE` as for apply, with the secrets that Ironic masks and any other value to replace")
	flags.StringSliceVar(&skip, "skip", nil, "leave out this `NODE` and its parts (repeatable)")
	flags.BoolVar(&dryRun, "dry-run", false, "show what would be imported, but store nothing")
	return command
}

func (a *app) readIronic(ctx context.Context, skip []string) (*ironicimport.Snapshot, error) {
	api, err := a.connect()
	if err != nil {
		return nil, err
	}
	source, err := ironicimport.Open(ctx, api, os.Getenv("IRONIC_TOKEN"))
	if err != nil {
		return nil, err
	}
	return source.Read(ctx, skip)
}
