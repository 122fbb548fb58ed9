package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/cli/doctor"
	"github.com/ingot-metal/ingot/internal/client"
)

func (a *app) doctorCommand() *cobra.Command {
	o := doctor.Options{ConfigExtensions: a.vendors.Options}
	// dnsmasq pings an address for three seconds before it offers it.
	patience := timeout(5 * time.Second)
	command := a.command("doctor", "Check this host's ports, privileges, boot files and network, and the BMCs",
		`ingot doctor --config-file /etc/ingot/ingot.conf
ingot doctor --data-dir /var/lib/ingot --dhcp-interface eth1 --dhcp-range 192.0.2.50-192.0.2.99`,
		func(ctx context.Context, s *session, _ []string) error {
			o.Environment, o.Patience = os.Environ(), time.Duration(patience)
			server := s.findBMCs(ctx, &o)
			findings := append([]doctor.Finding{server}, doctor.Examine(ctx, o)...)
			rows, failed := [][]string{{"CHECK", "RESULT", "DETAIL"}}, 0
			for _, f := range findings {
				if rows = append(rows, []string{f.Check, string(f.Result), f.Detail}); f.Result == doctor.Failed {
					failed++
				}
			}
			if err := cmp.Or(ctx.Err(), present(s.printer, findings, func([]doctor.Finding) { s.table(rows) })); err != nil || failed == 0 {
				return err
			}
			return fmt.Errorf("%s failed", count(failed, "check"))
		})
	flags := command.Flags()
	flags.StringArrayVar(&o.Files, "config-file", nil, "a `FILE` of the server's configuration; repeatable")
	for _, f := range []struct {
		into        *string
		name, about string
	}{
		{&o.Listen, "listen", "the API's `HOST:PORT`"}, {&o.DataDir, "data-dir", "the data `FOLDER`"}, {&o.RamdiskDir, "ramdisk-dir", "the agent's `FOLDER`"},
		{&o.DHCPInterface, "dhcp-interface", "the `INTERFACE` on which to look for a second DHCP server"},
		{&o.DHCPRange, "dhcp-range", "the addresses to lease, as `FIRST-LAST`"}, {&o.BootAddress, "boot-address", "the `ADDRESS` of the boot files"},
	} {
		flags.StringVar(f.into, f.name, "", f.about+", as for 'ingot serve'")
	}
	flags.Var(&patience, "timeout", "how long a BMC or a DHCP server gets to answer")
	return command
}

// findBMCs asks the server, which need not be running yet, for its nodes.
func (s *session) findBMCs(ctx context.Context, o *doctor.Options) doctor.Finding {
	nodes, err := s.api.ListNodes(ctx, url.Values{"fields": {"uuid,name,driver,driver_info"}, "include_children": {"true"}})
	if err != nil {
		refusal, refused := errors.AsType[*client.Error](err)
		o.ServerAnswers = refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
		return doctor.Finding{Check: "server", Result: doctor.Warning, Detail: "no BMC is checked: " + err.Error()}
	}
	o.ServerAnswers = true
	for _, node := range nodes {
		if bmc, ok := doctor.BMCOf(cmp.Or(node.Name, node.UUID), node.Driver, node.DriverInfo); ok {
			o.BMCs = append(o.BMCs, bmc)
		}
	}
	return doctor.Finding{Check: "server", Result: doctor.OK, Detail: "it answers, and has " + count(len(nodes), "node")}
}
