// Package bmctls reads the settings that say which TLS a node's BMC may speak.
package bmctls

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

const maxSettingBytes = 1024

// HandshakeAdvice follows the error of a handshake in which the two sides did not agree.
const HandshakeAdvice = "if it has only older ciphers, such as AES256-GCM-SHA384, name them in redfish_tls_ciphers; " +
	"if it has only TLS 1.1, set redfish_tls_minimum_version"

var versions = map[string]uint16{"1.1": tls.VersionTLS11, "1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}

// Settings are a node's settings as they were written.
type Settings struct{ MinimumVersion, Ciphers, Fingerprints string }

// Of reads a driver_info.
func Of(info model.Object) Settings {
	return Settings{info.Text("redfish_tls_minimum_version"), info.Text("redfish_tls_ciphers"), info.Text("redfish_tls_fingerprint")}
}

// Or fills in what the node leaves to the configuration.
func (s Settings) Or(minimumVersion, ciphers string) Settings {
	s.MinimumVersion = cmp.Or(s.MinimumVersion, minimumVersion)
	s.Ciphers = cmp.Or(s.Ciphers, ciphers)
	return s
}

// Config returns a client's configuration. A fingerprint takes the place of the
// check of authority, name and dates.
func (s Settings) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: versions[cmp.Or(s.MinimumVersion, "1.2")]}
	if config.MinVersion == 0 {
		return nil, model.Invalid.Errorf("redfish_tls_minimum_version must be 1.1, 1.2 or 1.3")
	}
	var err error
	if config.CipherSuites, err = ParseCiphers(s.Ciphers); err != nil {
		return nil, model.Invalid.Errorf("redfish_tls_ciphers %w", err)
	}
	if s.Fingerprints == "" {
		return config, nil
	}
	pinned, err := parseFingerprints(s.Fingerprints)
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if shown := Fingerprint(state.PeerCertificates[0].Raw); !slices.Contains(pinned, shown) {
			return fmt.Errorf("%w, but has the fingerprint %s", ErrOtherCertificate, shown)
		}
		return nil
	}
	return config, nil
}

// ErrOtherCertificate matches the error of a handshake with a certificate that is not pinned.
var ErrOtherCertificate = errors.New("the BMC's certificate is not the one in redfish_tls_fingerprint")

// Fingerprint is the SHA-256 digest of a certificate in DER.
func Fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

// parseFingerprints takes digests as OpenSSL and browsers show them.
func parseFingerprints(text string) ([]string, error) {
	var found []string
	bare := strings.NewReplacer("sha256 fingerprint=", "", "sha256:", "", ":", "", " ", "")
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		digest, err := hex.DecodeString(bare.Replace(strings.TrimSpace(item)))
		if err != nil || len(digest) != sha256.Size || len(text) > maxSettingBytes {
			return nil, model.Invalid.Errorf("redfish_tls_fingerprint must be a certificate's SHA-256 digest in hex, or a few with commas between")
		}
		found = append(found, hex.EncodeToString(digest))
	}
	return found, nil
}
