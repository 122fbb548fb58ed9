//go:build interop

package interop

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	_ "embed"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/test/peerboot"
)

const ipaLoader = "ipa-loader.cpio"

//go:embed testdata/start-agent.sh
var startAgent string

func buildIPALoader(ctx context.Context, dir string) error {
	kernel, err := ramdisk.UnpackKernel(ctx, ramdisk.Options{})
	if err != nil {
		return err
	}
	loader, err := peerboot.Initramfs(ctx, kernel, startAgent)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ipaLoader), loader, 0o644)
}

// ipaRamdisk does what the manual says for an agent that cannot pin: it gives
// the server a certificate for its address, and the ramdisk trust in it. The
// server must be stopped.
func (b *bench) ipaRamdisk(t *testing.T) (url string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab"}, NotAfter: time.Now().AddDate(0, 0, 7), NotBefore: time.Now().AddDate(0, 0, -1),
		IPAddresses: []net.IP{b.lab.Network.Address.AsSlice()}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	must(t, os.WriteFile(filepath.Join(b.dir, "data", "agent-tls.pem"),
		slices.Concat(certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), 0o600))

	loader, err := os.ReadFile(filepath.Join(b.lab.Assets.Dir, ipaLoader))
	must(t, err)
	trust, err := peerboot.Archive(cpio.StaticFile("ca.pem", string(certificate), 0o644))
	must(t, err)
	path := filepath.Join(b.dir, "ipa.initramfs")
	must(t, os.WriteFile(path, slices.Concat(loader, trust), 0o644))
	served, err := b.lab.Images.Add(path)
	must(t, err)
	return served.URL
}
