package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"

	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/sys/reload"
)

// apiTLS returns nil if the API is to be served in plain HTTP. A renewed
// certificate is picked up by the next connection; while the two files do not
// match, as in the middle of a renewal, the old one stays in use.
func apiTLS(c config.API, log *slog.Logger) (*tls.Config, error) {
	if !c.EnableTLS {
		return nil, nil
	}
	files, err := reload.New(func() (tls.Certificate, error) { return tls.LoadX509KeyPair(c.CertFile, c.KeyFile) }, c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use [api]cert_file and key_file: %w", err)
	}
	oldest := uint16(tls.VersionTLS12)
	if c.TLSMinimum == "1.3" {
		oldest = tls.VersionTLS13
	}
	return &tls.Config{MinVersion: oldest, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, changed, err := files.Get()
		if changed && err != nil {
			log.Warn("the API keeps its old certificate", "error", err)
		} else if changed {
			log.Info("the API has a new certificate", "expires", certificate.Leaf.NotAfter)
		}
		return &certificate, nil
	}}, nil
}
