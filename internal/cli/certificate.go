package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/attest"
)

func (a *app) certificateCommand() *cobra.Command {
	show := a.command("show CERTIFICATE", "Show a certificate; with -o json, the signed file",
		"ingot certificate show $UUID -o json > erased.json",
		func(ctx context.Context, s *session, args []string) error {
			file, err := s.api.GetCertificate(ctx, args[0])
			if err != nil {
				return err
			}
			c, err := attest.ReadUnverified(file)
			if err != nil {
				return err
			}
			if s.format != formatTable {
				return s.emit(file)
			}
			s.certificate(c)
			return nil
		})
	key := a.command("key", "Print the public key that certificates are checked against", "ingot certificate key > ingot.pub",
		func(ctx context.Context, s *session, _ []string) error {
			key, err := s.api.CertificateKey(ctx)
			if err != nil {
				return err
			}
			parsed, err := attest.ParseKey([]byte(key.PEM))
			if err != nil {
				return fmt.Errorf("the server's key: %w", err)
			}
			return present(s.printer, attest.Publish(parsed), func(key attest.Key) { s.write([]byte(key.PEM)) })
		})
	return group("certificate", "Read and check the signed records of erased disks", a.certificateList(), show, key, a.certificateVerify())
}

func (a *app) certificateList() *cobra.Command {
	var node, serial, outcome string
	command := a.command("list", "List erase certificates, oldest first", "ingot certificate list --node web1",
		func(ctx context.Context, s *session, _ []string) error {
			filter := url.Values{}
			for name, value := range map[string]string{"node": node, "serial": serial, "outcome": outcome} {
				if value != "" {
					filter.Set(name, value)
				}
			}
			entries, err := s.list(ctx, client.CertificatesPath, "certificates", filter)
			if err != nil {
				return err
			}
			return presentList(s.printer, entries, []string{"UUID", "ISSUED", "NODE", "STEP", "OUTCOME", "CLASS"}, func(e client.CertificateEntry) []string {
				return []string{e.UUID, when(e.CreatedAt), cmp.Or(e.NodeName, e.NodeUUID), e.Step, string(e.Outcome), string(e.Class)}
			})
		})
	flags := command.Flags()
	flags.StringVar(&node, "node", "", "only those of this `NODE`, which may have been deleted")
	flags.StringVar(&serial, "serial", "", "only those that list a disk with this `SERIAL` number")
	flags.StringVar(&outcome, "outcome", "", "only those with this `OUTCOME`: sanitized, partial, not-sanitized, failed or unreported")
	return command
}

// certificate prints the verdict, a row for each disk, and then all that qualifies a row.
func (p *printer) certificate(c *attest.Certificate) {
	rows := [][]string{
		{"certificate", c.UUID}, {"issued", when(c.IssuedAt)}, {"key", c.KeyID},
		{"node", strings.TrimSpace(c.Node.Name + " " + c.Node.UUID)}, {"machine serial", c.Node.Serial},
		{"step", c.Step}, {"agent", c.Agent}, {"outcome", string(c.Outcome)}, {"NIST SP 800-88", string(c.Class)}, {"summary", c.Summary},
	}
	if c.AgentRecognisedBy != "" {
		rows = append(rows, []string{"agent recognised by", c.AgentRecognisedBy}, []string{"serial confirmed by", cmp.Or(c.Node.SerialConfirmedBy, "nobody")})
	}
	if c.Error != "" {
		rows = append(rows, []string{"error", c.Error})
	}
	for _, where := range c.Unseen {
		rows = append(rows, []string{"not covered", where})
	}
	if p.table(rows); len(c.Disks) == 0 {
		return
	}
	rows = [][]string{{"DISK", "SERIAL", "MODEL", "BYTES", "STATUS", "METHOD", "CLASS"}}
	var notes [][]string
	for _, d := range c.Disks {
		rows = append(rows, []string{d.Name, d.Serial, d.Model, strconv.FormatInt(d.Size, 10), d.Status, d.Method, string(d.Class)})
		note := func(kind string, texts ...string) {
			for _, text := range texts {
				if text != "" {
					notes = append(notes, []string{d.Name, kind, text})
				}
			}
		}
		if !d.StartedAt.IsZero() {
			note("time", when(d.StartedAt)+" to "+when(d.FinishedAt))
		}
		if d.RandomPasses > 0 || d.Zeroized {
			note("passes", fmt.Sprintf("%d random; zeros: %s", d.RandomPasses, yesNo(d.Zeroized)))
		}
		if d.Samples > 0 {
			note("verified", fmt.Sprintf("%s, in %d samples", d.Verification, d.Samples))
		} else {
			note("verified", d.Verification)
		}
		note("also seen as", strings.Join(d.OtherPaths, ", "))
		note("fallback", d.Fallbacks...)
		note("reason", d.Reason)
		note("caveat", d.Caveat)
	}
	p.line("")
	p.table(rows)
	p.line("")
	p.table(notes)
}
