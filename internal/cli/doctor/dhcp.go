package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/ingot-metal/ingot/internal/model/config"
)

// maxDHCPServers bounds what a flood of answers can make of the report.
const maxDHCPServers = 16

// checkDHCP looks for a second DHCP server, only ever on an interface that was named.
func checkDHCP(ctx context.Context, n config.Netboot, running bool, patience time.Duration) Finding {
	const check = "second DHCP server"
	if n.Interface == "" {
		return found(check, Skipped, "no --dhcp-interface is named")
	}
	if first, err := firstLeased(n); err == nil && first.Is6() {
		return found(check, Skipped, "only IPv4 is probed")
	}
	servers, err := discover(ctx, n.Interface, patience)
	if own, unknown := bootAddress(n); running && unknown == nil {
		servers = slices.DeleteFunc(servers, func(server string) bool { return server == own.String() })
	}
	switch {
	case len(servers) > 0:
		return found(check, Failed, "%s answered on %s; stop that, or leave addresses to it with --boot-address", strings.Join(servers, " and "), n.Interface)
	case errors.Is(err, os.ErrPermission):
		return found(check, Skipped, "asking needs root or CAP_NET_BIND_SERVICE")
	case err != nil:
		return found(check, Skipped, "cannot ask on %s: %v", n.Interface, err)
	}
	return found(check, OK, "none answered an unknown machine on %s within %s", n.Interface, patience)
}

// discover asks as a machine's firmware would, and returns those that make an
// offer. It takes none up, so no lease is made.
func discover(ctx context.Context, device string, patience time.Duration) (servers []string, _ error) {
	conn, err := port{device: device}.listenConfig(syscall.SO_REUSEADDR, syscall.SO_BROADCAST).ListenPacket(ctx, "udp4", ":"+strconv.Itoa(dhcpv4.ClientPort))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	mac := net.HardwareAddr{2, 0, 0, 0, 0, 0}
	_, _ = rand.Read(mac[1:]) // It never fails.
	request, err := dhcpv4.NewDiscovery(mac, dhcpv4.WithBroadcast(true), dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00007:UNDI:003016")))
	if err != nil {
		return nil, err
	}
	_, err = conn.WriteTo(request.ToBytes(), &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ServerPort})
	if err := errors.Join(err, conn.SetReadDeadline(time.Now().Add(patience))); err != nil {
		return nil, err
	}
	for packet := make([]byte, 4096); len(servers) < maxDHCPServers; {
		size, from, err := conn.ReadFrom(packet)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			return servers, err
		}
		offer, err := dhcpv4.FromBytes(packet[:size])
		if err != nil || offer.OpCode != dhcpv4.OpcodeBootReply || offer.TransactionID != request.TransactionID {
			continue
		}
		server := offer.ServerIdentifier()
		if server == nil {
			server = from.(*net.UDPAddr).IP
		}
		if !slices.Contains(servers, server.String()) {
			servers = append(servers, server.String())
		}
	}
	return servers, nil
}
