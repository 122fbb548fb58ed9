package server

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ingot-metal/ingot/internal/sys/atomicfile"
)

const (
	agentCertificateFile = "agent-tls.pem"
	// copyMark tells Ingot's copy of the shared certificate from an operator's own.
	copyMark = "# A copy of the certificate in Ingot's database. To use your own, replace this whole file.\n"
)

// shareAgentCertificate makes the file in the data folder and the certificate
// in the database the same, so that an agent can trust every server.
func (s *Server) shareAgentCertificate(ctx context.Context) error {
	db, path := s.Services.Store, filepath.Join(s.Services.Config.Default.StatePath, agentCertificateFile)
	local, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	own, create := err == nil && !bytes.HasPrefix(local, []byte(copyMark)), newCertificate
	if own {
		if _, err := agentCertificate(filepath.Dir(path)); err != nil {
			return err
		}
		create = func() ([]byte, error) { return local, nil }
	}
	shared, err := db.SharedKey(ctx, agentCertificateFile, create)
	switch wanted := append([]byte(copyMark), shared...); {
	case err != nil:
		return err
	case own && !bytes.Equal(local, shared):
		s.log.Warn("this file replaces the certificate that agents pin; restart any other servers to make them use it", "file", path)
		return db.ReplaceSharedKey(ctx, agentCertificateFile, local)
	case !own && !bytes.Equal(local, wanted):
		return atomicfile.WriteFile(path, wanted)
	}
	return nil
}

// agentCertificate returns the certificate that agents pin. It is kept, so that
// those booted before a restart still trust the server after it.
func agentCertificate(dir string) (tls.Certificate, error) {
	path := filepath.Join(dir, agentCertificateFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return tls.Certificate{}, err
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	certificate, err := tls.X509KeyPair(data, data)
	if err != nil {
		return certificate, fmt.Errorf("%s: %w", path, err)
	}
	return certificate, nil
}

func newCertificate() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Ingot"}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}
