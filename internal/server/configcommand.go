package server

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/driver/vendors"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/openstack"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/store"
)

// CheckConfigCommand returns `ingot config check`.
func CheckConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check FILE...", Short: "Say what each option of an ironic.conf will do", Args: cobra.MinimumNArgs(1),
		Long: `Say what each option of an ironic.conf, and each OS_GROUP__OPTION variable, will do.
The exit code is 1 if one is unsupported or refused.`,
		Example: "  ingot config check /etc/ironic/ironic.conf",
		RunE: func(command *cobra.Command, files []string) error {
			c, findings, err := config.Check(files, os.Environ(), vendors.Options()...)
			if err != nil {
				return err
			}
			findings = review(c, findings)
			if wantsJSON(command) {
				encoder := json.NewEncoder(command.OutOrStdout())
				encoder.SetIndent("", "  ")
				err = encoder.Encode(findings)
			} else {
				err = printFindings(command.OutOrStdout(), findings)
			}
			if err != nil {
				return err
			}
			return judge(findings)
		},
	}
}

// review adds what only the server's own wiring can tell, and opens nothing.
func review(c *config.Config, findings []config.Finding) []config.Finding {
	revise := func(option string, verdict config.Verdict, reason string) {
		i := slices.IndexFunc(findings, func(f config.Finding) bool { return f.Option == option && f.Verdict != config.Ignored })
		if i < 0 {
			i, findings = len(findings), append(findings, config.Finding{Origin: "the defaults", Option: option})
		}
		if findings[i].Verdict != config.Refused {
			findings[i].Verdict, findings[i].Reason = verdict, reason
		}
	}
	if err := (store.Options{URL: c.Database.Connection}).CheckURL(); err != nil {
		revise("[database]connection", config.Refused, err.Error()+".")
	} else if strings.Contains(c.Database.Connection, "ironic") {
		revise("[database]connection", config.Honoured, "This must not be Ironic's database. Give Ingot its own, and fill it with `ingot import`.")
	}
	s, all := &Server{log: slog.New(slog.DiscardHandler)}, *c
	if _, err := authenticator(c, s.log); err != nil && !generatesLogin(c) {
		revise("[DEFAULT]auth_strategy", config.Refused, err.Error()+".")
	}
	if _, _, err := policy.Load(c.Policy.File); err != nil {
		revise("[oslo_policy]policy_file", config.Refused, err.Error())
	}
	if _, err := withNetworks(c, nil); err != nil {
		revise("[DEFAULT]default_network_interface", config.Refused, err.Error()+".")
	}
	for _, group := range []struct {
		name string
		config.Service
	}{{"neutron", c.Neutron.Service}, {"glance", c.Glance.Service}} {
		if _, err := openstack.NewSession(openstack.Kind{}, group.Service); err != nil && group.InUse() {
			revise("["+group.name+"]auth_url", config.Refused, err.Error()+".")
		}
	}
	all.Default.EnabledHardwareTypes = nil
	registry, err := s.hardware(&all)
	if err != nil {
		revise("[DEFAULT]enabled_*_interfaces", config.Refused, err.Error()+".")
	}
	for _, closer := range s.closers {
		_ = closer() // No connection was made.
	}
	lacking := slices.DeleteFunc(slices.Clone(c.Default.EnabledHardwareTypes), func(name string) bool {
		_, err := registry.Type(name)
		return err == nil
	})
	if len(lacking) > 0 && len(lacking) == len(c.Default.EnabledHardwareTypes) {
		revise("[DEFAULT]enabled_hardware_types", config.Refused, "Ingot has none of these hardware types.")
	} else if len(lacking) > 0 {
		revise("[DEFAULT]enabled_hardware_types", config.Unsupported, "Ingot lacks "+strings.Join(lacking, ", ")+", and enables the others.")
	}
	return findings
}

func printFindings(w io.Writer, findings []config.Finding) error {
	var b strings.Builder
	// A file's control characters must not reach the terminal.
	safe := func(text string) string {
		if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
			return strconv.Quote(text)
		}
		return text
	}
	for _, verdict := range []config.Verdict{config.Honoured, config.Ignored, config.Unsupported, config.Refused} {
		for _, f := range findings {
			if f.Verdict == verdict {
				fmt.Fprintf(&b, "%-12s %s\n%13s%s\n", verdict, safe(strings.TrimSuffix(f.Option+" = "+f.Value, " = ")), "", safe(f.Reason))
			}
		}
	}
	if len(findings) == 0 {
		b.WriteString("No option is set.\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func judge(findings []config.Finding) error {
	count := map[config.Verdict]int{}
	for _, f := range findings {
		count[f.Verdict]++
	}
	switch {
	case count[config.Refused] > 0:
		return fmt.Errorf("the server would not start: %d refused, %d unsupported", count[config.Refused], count[config.Unsupported])
	case count[config.Unsupported] > 0:
		return fmt.Errorf("the server would not do all that is asked: %d unsupported", count[config.Unsupported])
	}
	return nil
}
