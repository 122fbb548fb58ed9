package ilo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/sys/atomicfile"
)

const maxPEMBytes = 1 << 20

// httpsCert is the resource of the iLO's own certificate.
type httpsCert struct {
	CertificateSigningRequest  string
	X509CertificateInformation struct{ SerialNumber string }
	Actions                    struct {
		Generate redfish.Action `json:"#HpeHttpsCert.GenerateCSR"`
		Import   redfish.Action `json:"#HpeHttpsCert.ImportCertificate"`
	}
}

func (d *Driver) certificateSteps() []driver.Step {
	return []driver.Step{{
		Name: "create_csr", Priority: cleanOnly(), Script: d.createCSR,
		Args: map[string]model.Arg{"csr_params": {Description: "The subject: an object with CommonName, City, OrgName, State and the like.", Required: true}},
		Check: func(args model.Object) error {
			if len(args.Object("csr_params").Fields()) == 0 {
				return model.Invalid.Errorf("csr_params must be an object that is not empty")
			}
			return nil
		},
	}, {
		Name: "add_https_certificate", Priority: cleanOnly(), Reboots: true, Script: d.addCertificate,
		Args: map[string]model.Arg{"cert_file": {Description: "The signed certificate in PEM form: a path, or an http, https or file URL.", Required: true}},
	}}
}

// locateCertificate finds the resource, and reads it.
func (d *Driver) locateCertificate(ctx context.Context, s *driver.Script) (redfish.Link, httpsCert, bool) {
	var found struct {
		Link redfish.Link
		Cert httpsCert
	}
	ok := d.locate(ctx, s, feature{"HTTPS certificates", 10}, &found, func(c redfish.Client, _ system) error {
		links, err := readSecurityLinks(c)
		if found.Link = links.Certificate; err != nil {
			return err
		}
		return c.Get(found.Link, &found.Cert)
	})
	return found.Link, found.Cert, ok
}

func (d *Driver) createCSR(ctx context.Context, s *driver.Script) error {
	link, cert, ok := d.locateCertificate(ctx, s)
	if !ok {
		return nil
	}
	subject := s.Args.Object("csr_params")
	d.Read(ctx, s, "ask for the request", nil, func(c redfish.Client) error {
		_, err := c.Post(cert.Actions.Generate.Target, subject)
		return err
	})
	d.Await(ctx, s, "wait for the request", &cert, "the iLO to make the certificate request", 0, func(c redfish.Client) (bool, error) {
		err := c.Get(link, &cert)
		return isRequestFor(cert.CertificateSigningRequest, subject), err
	})
	s.Do("save the request", nil, func() error {
		folder := filepath.Join(d.options.CertPath, s.Target.UUID)
		file := filepath.Join(folder, s.Target.UUID+".csr")
		if err := cmp.Or(os.MkdirAll(folder, 0o750), atomicfile.WriteFile(file, []byte(cert.CertificateSigningRequest))); err != nil {
			return model.Invalid.Errorf("the request cannot be saved under [ilo]cert_path: %w", err)
		}
		s.Note("The certificate request is in " + file)
		return nil
	})
	return nil
}

// isRequestFor tells the request that was asked for from an earlier one.
func isRequestFor(text string, subject model.Object) bool {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return false
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return false
	}
	name := request.Subject
	for key, values := range map[string][]string{"CommonName": {name.CommonName}, "City": name.Locality, "OrgName": name.Organization, "State": name.Province} {
		if wanted := subject.Text(key); wanted != "" && !slices.Contains(values, wanted) {
			return false
		}
	}
	return true
}

// pemFile is a buffer that refuses to grow past maxPEMBytes.
type pemFile struct{ data []byte }

func (f *pemFile) Write(p []byte) (int, error) {
	if len(f.data)+len(p) > maxPEMBytes {
		return 0, model.Invalid.Errorf("it is larger than %d KiB", maxPEMBytes>>10)
	}
	f.data = append(f.data, p...)
	return len(p), nil
}

// fetchCertificates returns the certificates of a file that a step's caller named.
func fetchCertificates(ctx context.Context, s *driver.Script, argument, location string) ([]*x509.Certificate, error) {
	var file pemFile
	if err := s.Fetch(ctx, location, "", &file); err != nil {
		return nil, cmp.Or(model.KindOf(err), model.Invalid).Errorf("%s: %w", argument, err)
	}
	found, err := parseCertificates(file.data)
	if err != nil {
		return nil, model.Invalid.Errorf("%s: %w", argument, err)
	}
	return found, nil
}

// parseCertificates passes over all else, such as a private key.
func parseCertificates(text []byte) (found []*x509.Certificate, err error) {
	for text = bytes.ReplaceAll(text, []byte("\uFEFF"), nil); ; {
		var block *pem.Block
		if block, text = pem.Decode(text); block == nil {
			break
		}
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, model.Invalid.Errorf("the file holds a damaged certificate")
		}
		found = append(found, certificate)
	}
	if found == nil {
		return nil, model.Invalid.Errorf("the file holds no certificate in PEM form")
	}
	return found, nil
}

func (d *Driver) addCertificate(ctx context.Context, s *driver.Script) error {
	var signed struct {
		PEM    string
		Serial *big.Int
	}
	s.Do("read the certificate", &signed, func() error {
		found, err := fetchCertificates(ctx, s, "cert_file", s.Args.Text("cert_file"))
		if err == nil {
			signed.PEM, signed.Serial = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: found[0].Raw})), found[0].SerialNumber
		}
		return err
	})
	link, cert, ok := d.locateCertificate(ctx, s)
	if !ok {
		return nil
	}
	d.restartBy(ctx, s, cert.Actions.Import.Target, struct{ Certificate string }{signed.PEM})
	d.Read(ctx, s, "compare", nil, func(c redfish.Client) error {
		if err := c.Get(link, &cert); err != nil {
			return err
		}
		shown := cert.X509CertificateInformation.SerialNumber
		if serial, ok := new(big.Int).SetString(strings.ReplaceAll(shown, ":", ""), 16); !ok || serial.Cmp(signed.Serial) != 0 {
			return model.DeviceFailed.Errorf("the iLO took the certificate, but shows one with the serial number %q", c.Quote(shown))
		}
		return nil
	})
	return nil
}
