package dhcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/ingot-metal/ingot/internal/model"
)

// A responder decides what to say to a request. It touches no socket.
type responder struct{ Config }

// answer returns the reply to request, or nil for silence.
func (r *responder) answer(ctx context.Context, request *dhcpv4.DHCPv4) (*dhcpv4.DHCPv4, error) {
	if !r.concernsUs(request) {
		return nil, nil
	}
	mac := request.ClientHWAddr.String()
	payload, err := r.Directory.Payload(ctx, mac)
	switch {
	case errors.Is(err, model.NotFound):
		r.Log.Debug("ignoring DHCP from a machine that is not enrolled", "mac", mac)
		return nil, nil
	case err != nil && wantsToBoot(request):
		// Silence makes firmware ask again; a bare address would make it give up.
		return nil, fmt.Errorf("finding what to boot: %w", err)
	}
	if relay := address(request.GatewayIPAddr); relay.IsValid() && !r.Address.Contains(relay) {
		return nil, fmt.Errorf("it was relayed by %s, and only %s is served", relay, r.Address.Masked())
	}

	var reply *dhcpv4.DHCPv4
	switch request.MessageType() {
	case dhcpv4.MessageTypeDiscover, dhcpv4.MessageTypeRequest:
		reply, err = r.lease(ctx, request)
	case dhcpv4.MessageTypeInform:
		if !r.Address.Contains(address(request.ClientIPAddr)) {
			return nil, nil
		}
		reply, err = r.settings(request, dhcpv4.MessageTypeAck, dhcpv4.WithClientIP(request.ClientIPAddr))
	case dhcpv4.MessageTypeDecline:
		return nil, r.decline(ctx, mac, address(request.RequestedIPAddress()))
	default:
		// That includes a release: a port keeps its address from one boot stage to the next.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if payload != nil && reply.MessageType() != dhcpv4.MessageTypeNak {
		r.addBootFile(request, reply)
	}
	return reply, nil
}

// concernsUs is true of an Ethernet client's request that names no other server.
func (r *responder) concernsUs(request *dhcpv4.DHCPv4) bool {
	server := address(request.ServerIdentifier())
	return request.OpCode == dhcpv4.OpcodeBootRequest &&
		request.HWType == iana.HWTypeEthernet && len(request.ClientHWAddr) == 6 &&
		(!server.IsValid() || server == r.Address.Addr())
}

func (r *responder) lease(ctx context.Context, request *dhcpv4.DHCPv4) (*dhcpv4.DHCPv4, error) {
	mac := request.ClientHWAddr.String()
	r.Directory.Seen(ctx, mac, "DHCP request")
	addr, err := r.Directory.Lease(ctx, mac, r.Pool, r.LeaseTime)
	if err != nil {
		return nil, fmt.Errorf("leasing an address: %w", err)
	}
	lease := []dhcpv4.Modifier{
		dhcpv4.WithYourIP(addr.AsSlice()),
		dhcpv4.WithOption(dhcpv4.OptIPAddressLeaseTime(r.LeaseTime)),
	}
	if request.MessageType() == dhcpv4.MessageTypeDiscover {
		return r.settings(request, dhcpv4.MessageTypeOffer, lease...)
	}
	// A client that renews names its address in the header, any other in an option.
	wanted := address(request.RequestedIPAddress())
	if !wanted.IsValid() {
		wanted = address(request.ClientIPAddr)
		lease = append(lease, dhcpv4.WithClientIP(request.ClientIPAddr))
	}
	if wanted != addr {
		return r.reply(request, dhcpv4.MessageTypeNak, dhcpv4.WithBroadcast(true))
	}
	r.Log.Debug("leased an address", "mac", mac, "address", addr)
	return r.settings(request, dhcpv4.MessageTypeAck, lease...)
}

func (r *responder) decline(ctx context.Context, mac string, addr netip.Addr) error {
	if !r.inPool(addr) {
		return nil
	}
	r.Log.Warn("a machine found its DHCP address already in use", "mac", mac, "address", addr)
	return r.Directory.Decline(ctx, mac, addr)
}

// settings builds a reply that describes the network.
func (r *responder) settings(request *dhcpv4.DHCPv4, kind dhcpv4.MessageType, more ...dhcpv4.Modifier) (*dhcpv4.DHCPv4, error) {
	more = append(more, dhcpv4.WithNetmask(net.CIDRMask(r.Address.Bits(), 32)))
	if r.Router.IsValid() {
		more = append(more, dhcpv4.WithRouter(r.Router.AsSlice()))
	}
	if len(r.DNS) > 0 {
		servers := make([]net.IP, len(r.DNS))
		for i, addr := range r.DNS {
			servers[i] = addr.AsSlice()
		}
		more = append(more, dhcpv4.WithDNS(servers...))
	}
	return r.reply(request, kind, more...)
}

func (r *responder) reply(request *dhcpv4.DHCPv4, kind dhcpv4.MessageType, more ...dhcpv4.Modifier) (*dhcpv4.DHCPv4, error) {
	return dhcpv4.NewReplyFromRequest(request, append(more,
		dhcpv4.WithMessageType(kind),
		dhcpv4.WithOption(dhcpv4.OptServerIdentifier(r.Address.Addr().AsSlice())))...)
}
