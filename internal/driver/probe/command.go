// Package probe looks at a Redfish BMC before its node is enrolled. It only reads.
package probe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/bmctls"
)

const (
	passwordVariable = "INGOT_BMC_PASSWORD"
	maxPasswordBytes = 1024
)

type flags struct {
	username, passwordFile, system, verifyCA, capture string
	tls                                               bmctls.Settings
}

// Command returns the command "bmc".
func Command() *cobra.Command {
	var f flags
	probe := &cobra.Command{
		Use: "probe URL", Short: "Say what a Redfish BMC is, what it supports and how to enrol it", Args: cobra.ExactArgs(1),
		Long: "Say what a Redfish BMC is, what it supports and how to enrol it. It needs no Ingot server, and changes nothing.\n" +
			"The password comes from --password-file, else $" + passwordVariable + ", else a prompt.",
		Example: "  ingot bmc probe https://bmc.example --username root\n  ingot bmc probe bmc.example --username root --verify-ca false --capture bmc.tar.gz",
		RunE:    func(command *cobra.Command, args []string) error { return f.run(command, args[0]) },
	}
	set := probe.Flags()
	set.StringVar(&f.username, "username", "", "log in as `NAME`")
	set.StringVar(&f.passwordFile, "password-file", "", "read the password from `FILE`, or with - from standard input")
	set.StringVar(&f.system, "system", "", "the `PATH` of the system, if the BMC has several")
	set.StringVar(&f.verifyCA, "verify-ca", "true", "true, false, or a `FILE` of authorities to trust")
	set.StringVar(&f.tls.Fingerprints, "tls-fingerprint", "", "trust just the certificate with this SHA-256 `DIGEST`")
	set.StringVar(&f.tls.Ciphers, "tls-ciphers", "", "offer the ciphers of this `LIST`, in OpenSSL's syntax")
	set.StringVar(&f.tls.MinimumVersion, "tls-minimum-version", "", "accept TLS from this `VERSION` on: 1.1, 1.2 (default) or 1.3")
	set.StringVar(&f.capture, "capture", "", "save the BMC's resources, redacted, as the new `FILE` (.tar.gz)")
	bmc := &cobra.Command{
		Use: "bmc", Short: "Look at a BMC", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	bmc.AddCommand(probe)
	return bmc
}

func (f flags) run(command *cobra.Command, address string) (err error) {
	info, err := f.driverInfo(command, address)
	if err != nil {
		return err
	}
	d := redfish.New(redfish.Options{ConnectionAttempts: 1}).Speaking(redfish.Dialect{Names: []string{
		"redfish_address", "the URL", "redfish_system_id", "--system", "redfish_verify_ca", "--verify-ca",
		"redfish_username", "--username", "redfish_password", "the password",
		"redfish_tls_fingerprint", "--tls-fingerprint", "redfish_tls_ciphers", "--tls-ciphers", "redfish_tls_minimum_version", "--tls-minimum-version",
	}})
	defer func() { err = cmp.Or(err, d.Close()) }()
	b := bmc{d, &driver.Target{Info: info}}
	found, err := b.describe(command.Context())
	if err != nil {
		return err
	}
	if output := command.Flag("output"); output != nil && output.Value.String() == "json" {
		encoder := json.NewEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		err = encoder.Encode(found)
	} else {
		err = found.print(command.OutOrStdout())
	}
	if err != nil || f.capture == "" {
		return err
	}
	return b.save(command.Context(), f.capture, command.ErrOrStderr())
}

func (f flags) driverInfo(command *cobra.Command, address string) (model.Object, error) {
	info := map[string]string{
		"redfish_system_id": f.system, "redfish_tls_fingerprint": f.tls.Fingerprints,
		"redfish_tls_ciphers": f.tls.Ciphers, "redfish_tls_minimum_version": f.tls.MinimumVersion,
	}
	maps.DeleteFunc(info, func(_, value string) bool { return value == "" })
	info["redfish_address"] = address
	switch verify, err := model.ParseBool(f.verifyCA); {
	case err != nil:
		if info["redfish_verify_ca"], err = filepath.Abs(f.verifyCA); err != nil {
			return "", err
		}
	case !verify:
		info["redfish_verify_ca"] = "false"
	}
	if f.username == "" {
		if f.passwordFile != "" {
			return "", errors.New("--password-file needs --username")
		}
		return model.NewObject(info), nil
	}
	password, err := f.password(command)
	info["redfish_username"], info["redfish_password"] = f.username, password
	return model.NewObject(info), err
}

func (f flags) password(command *cobra.Command) (string, error) {
	source := command.InOrStdin()
	switch terminal, _ := source.(*os.File); {
	case f.passwordFile == "-":
	case f.passwordFile != "":
		file, err := os.Open(f.passwordFile)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	case os.Getenv(passwordVariable) != "":
		return os.Getenv(passwordVariable), nil
	case terminal != nil && term.IsTerminal(int(terminal.Fd())):
		fmt.Fprintf(command.ErrOrStderr(), "Password of %s: ", f.username)
		typed, err := term.ReadPassword(int(terminal.Fd()))
		fmt.Fprintln(command.ErrOrStderr())
		return string(typed), err
	default:
		return "", fmt.Errorf("there is no terminal to ask for the password: use --password-file or set $%s", passwordVariable)
	}
	text, err := io.ReadAll(io.LimitReader(source, maxPasswordBytes+1))
	password := strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if err == nil && (password == "" || len(text) > maxPasswordBytes || strings.Contains(password, "\n")) {
		err = fmt.Errorf("the password file must hold one line of at most %d bytes", maxPasswordBytes)
	}
	return password, err
}
