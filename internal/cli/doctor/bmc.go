package doctor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/bmctls"
	"github.com/ingot-metal/ingot/internal/model/config"
)

const (
	bmcsAtOnce = 64
	ipmiTries  = 3
	// ipmiGreeting is Get Channel Authentication Capabilities, which every BMC
	// answers without a login.
	ipmiGreeting = "\x06\x00\xff\x07" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x09" + "\x20\x18\xc8\x81\x00\x38\x0e\x04\x35"
)

// A BMC is where a node's controller should answer: over "udp" for IPMI, and otherwise "tcp".
type BMC struct {
	Node, Network, Address string
	// TLS is nil for a BMC that is asked in the clear.
	TLS *bmctls.Settings
}

// BMCOf finds the BMC in a node's driver_info. A hardware type has either keys
// of its own, under its name without a generation's number, or Redfish's.
func BMCOf(node, driver string, info model.Object) (BMC, bool) {
	if driver == "fake-hardware" || driver == "manual-management" {
		return BMC{}, false
	}
	prefixes := []string{strings.TrimRight(driver, "0123456789"), "redfish", "ipmi"}
	if driver == "ipmi" {
		prefixes = []string{"ipmi"}
	}
	for _, prefix := range prefixes {
		if address := strings.TrimSpace(info.Text(prefix + "_address")); address != "" {
			return bmcAt(node, prefix, address, info), true
		}
	}
	return BMC{}, false
}

// bmcAt reads the address under one prefix. The BMC has no Address if that is not valid.
func bmcAt(node, prefix, address string, info model.Object) BMC {
	if ip, err := netip.ParseAddr(address); err == nil && ip.Is6() {
		address = "[" + address + "]"
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	bmc := BMC{Node: node, Network: "tcp"}
	usualPort := "443"
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "":
		return bmc
	case prefix == "ipmi":
		bmc.Network = "udp"
		usualPort = "623"
	case u.Scheme == "http":
		usualPort = "80"
	case prefix != "redfish":
		usualPort = cmp.Or(info.Text("client_port"), usualPort)
	}
	bmc.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), info.Text(prefix+"_port"), usualPort))
	// The hardware types that have a port in place of a scheme mean HTTP by 80.
	plain := u.Scheme == "http" || (prefix != "redfish" && strings.HasSuffix(bmc.Address, ":80"))
	if bmc.Network == "tcp" && !plain {
		bmc.TLS = new(bmctls.Of(info))
	}
	return bmc
}

// checkBMCs names each BMC that does not answer, and counts the rest. It sends no login.
func checkBMCs(ctx context.Context, bmcs []BMC, defaults config.Redfish, patience time.Duration) []Finding {
	if len(bmcs) == 0 {
		return []Finding{found("BMCs", Skipped, "no node with a BMC is known")}
	}
	findings := make([]Finding, len(bmcs))
	var group errgroup.Group
	group.SetLimit(bmcsAtOnce)
	for i, bmc := range bmcs {
		group.Go(func() error {
			if err := bmc.reach(ctx, defaults, patience); err != nil {
				findings[i] = found("BMC of "+bmc.Node, Failed, "%v", err)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in the findings.
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Result == "" })
	if reached := len(bmcs) - len(findings); reached > 0 {
		findings = append(findings, found("BMCs", OK, "%d of %d answer this host", reached, len(bmcs)))
	}
	return findings
}

func (b BMC) reach(ctx context.Context, defaults config.Redfish, patience time.Duration) error {
	if b.Address == "" {
		return errors.New("the address in its driver_info is not valid")
	}
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, b.Network, b.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	switch {
	case b.Network == "udp":
		return b.greet(ctx, conn, patience)
	case b.TLS != nil:
		return b.shakeHands(ctx, conn, defaults, patience)
	}
	return nil
}

// shakeHands checks no authority, since those are files on the server's host.
func (b BMC) shakeHands(ctx context.Context, conn net.Conn, defaults config.Redfish, patience time.Duration) error {
	settings, err := b.TLS.Or(defaults.TLSMinimumVersion, defaults.TLSCiphers).Config()
	if err != nil {
		return err
	}
	settings.InsecureSkipVerify = true
	settings.ServerName, _, _ = net.SplitHostPort(b.Address)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch err := tls.Client(conn, settings).HandshakeContext(ctx); {
	case err == nil, errors.Is(err, bmctls.ErrOtherCertificate):
		return err
	case ctx.Err() != nil:
		return errors.New("no answer to TLS from " + b.Address)
	default:
		return fmt.Errorf("it answers, but the TLS handshake failed (%w): %s", err, bmctls.HandshakeAdvice)
	}
}

func (b BMC) greet(ctx context.Context, conn net.Conn, patience time.Duration) error {
	reply := make([]byte, 256)
	for range ipmiTries {
		_, err := conn.Write([]byte(ipmiGreeting))
		if err := errors.Join(err, ctx.Err(), conn.SetReadDeadline(time.Now().Add(patience/ipmiTries))); err != nil {
			return err
		}
		size, err := conn.Read(reply)
		if bytes.HasPrefix(reply[:size], []byte(ipmiGreeting[:4])) {
			return nil
		} else if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return errors.New("no answer to IPMI from " + b.Address)
}
