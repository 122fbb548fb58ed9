package cli

import (
	"cmp"
	"crypto/ed25519"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/model/attest"
)

// A verification is the result of verify in JSON.
type verification struct {
	OK bool `json:"ok"`
	// Authentic is set if the signature holds, whatever the certificate says.
	Authentic   bool                `json:"authentic"`
	Error       string              `json:"error,omitempty"`
	Certificate *attest.Certificate `json:"certificate,omitempty"`
}

// certificateVerify needs no server, and so does not look for one.
func (a *app) certificateVerify() *cobra.Command {
	var keyPath, require string
	command := &cobra.Command{
		Use: "verify FILE", Short: "Check a certificate offline, against a key that you trust",
		Example: "  ingot certificate verify erased.json --key ingot.pub --require clear",
		Args:    func(_ *cobra.Command, args []string) error { return checkArgs([]string{"FILE"}, args) },
		RunE: func(command *cobra.Command, args []string) error {
			class := attest.Class(require)
			if command.Flags().Changed("require") && class != attest.Clear && class != attest.Purge {
				return usagef("--require takes clear or purge")
			}
			key, err := readKey(keyPath)
			if err != nil {
				return usagef("--key: %w", err)
			}
			c, err := readCertificate(args[0], command.InOrStdin(), key)
			if err == nil {
				err = shortfall(c, class)
			}
			out := &printer{format: a.format, stdout: command.OutOrStdout(), stderr: command.ErrOrStderr()}
			return cmp.Or(out.verification(c, err), err, out.err)
		},
	}
	command.Flags().StringVar(&keyPath, "key", "", "the `FILE` with the server's public key, from 'ingot certificate key'")
	command.Flags().StringVar(&require, "require", "", "fail unless every disk reached this `CLASS`: clear or purge")
	_ = command.MarkFlagRequired("key") // It fails only for a flag that does not exist.
	return command
}

func readKey(path string) (ed25519.PublicKey, error) {
	data, err := readFile(path, maxDocument)
	if err == nil {
		data, err = cleanText(data)
	}
	if err != nil {
		return nil, err
	}
	return attest.ParseKey(data)
}

func readCertificate(path string, stdin io.Reader, key ed25519.PublicKey) (_ *attest.Certificate, err error) {
	var data []byte
	if path == "-" {
		data, err = readAll(stdin, attest.MaxSize)
	} else {
		data, err = readFile(path, attest.MaxSize)
	}
	if err == nil {
		data, err = cleanText(data)
	}
	if err != nil {
		return nil, err
	}
	return attest.Verify(data, key)
}

// shortfall keeps a script from taking just any signed record for proof of an erase.
func shortfall(c *attest.Certificate, class attest.Class) error {
	switch {
	case c.Outcome != attest.Sanitized:
		return fmt.Errorf("the certificate is authentic, but its outcome is %s, so it is no proof of an erase", c.Outcome)
	case class != "" && !c.Meets(class):
		return fmt.Errorf("the certificate is authentic, but does not show that every disk reached %s", class)
	}
	return nil
}

// verification shows nothing of a certificate whose signature does not hold.
func (p *printer) verification(c *attest.Certificate, failure error) error {
	if p.format == formatJSON {
		v := verification{OK: failure == nil, Authentic: c != nil, Certificate: c}
		if failure != nil {
			v.Error = failure.Error()
		}
		return p.json(v)
	}
	if c != nil {
		p.line("The signature is good. %s", c.Summary)
		p.line("")
		p.certificate(c)
	}
	return nil
}
