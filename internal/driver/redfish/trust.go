package redfish

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"os"
	"path/filepath"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	maxCAFileBytes = 4 << 20
	maxCAFiles     = 1024
)

func (a account) tlsConfig() (*tls.Config, error) {
	config, err := a.tls.Config()
	if err != nil || a.tls.Fingerprints != "" {
		return config, err
	}
	config.InsecureSkipVerify = a.skipVerify
	if a.caPath == "" {
		return config, nil
	}
	files := []string{a.caPath}
	if info, err := os.Stat(a.caPath); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(a.caPath) // A folder that cannot be read holds no certificate.
		for _, entry := range entries[:min(len(entries), maxCAFiles)] {
			files = append(files, filepath.Join(a.caPath, entry.Name()))
		}
	}
	config.RootCAs = x509.NewCertPool()
	found := false
	for _, file := range files {
		found = config.RootCAs.AppendCertsFromPEM(readCAFile(file)) || found
	}
	if !found {
		// One message for every cause: a caller must not learn which files exist.
		return nil, model.Invalid.Errorf("redfish_verify_ca: the Ingot server can read no PEM certificate at %q", a.caPath)
	}
	return config, nil
}

// readCAFile returns nothing unless path is a regular file of a sane size:
// opening a device or a pipe could block, or do harm.
func readCAFile(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxCAFileBytes {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, info.Size())) // Whole certificates before an error still count.
	return data
}
