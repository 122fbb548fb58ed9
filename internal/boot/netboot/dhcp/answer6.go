package dhcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// maxHops is RFC 8415's limit on relays.
	maxHops = 8
	// intel is the enterprise number of the firmware's vendor classes.
	intel = 343
)

// A request6 is a client's message, out of any relay's wrapping.
type request6 struct {
	*dhcpv6.Message
	// link is an address on the client's network, if it was relayed.
	link netip.Addr
	// macs are the guesses at its NIC, best first.
	macs []net.HardwareAddr
}

func unwrap6(packet dhcpv6.DHCPv6, from net.IP) (request request6, ok bool) {
	var relayed net.HardwareAddr
	for range maxHops {
		relay, wrapped := packet.(*dhcpv6.RelayMessage)
		if !wrapped || relay.MessageType != dhcpv6.MessageTypeRelayForward {
			break
		}
		// A switch that relays has no address to give; the router after it has.
		if link, _ := netip.AddrFromSlice(relay.LinkAddr); link.IsGlobalUnicast() {
			request.link = link
		}
		_, relayed = relay.Options.ClientLinkLayerAddress()
		packet, from = relay.Options.RelayMessage(), relay.PeerAddr
	}
	if request.Message, ok = packet.(*dhcpv6.Message); !ok {
		return request, false
	}
	// DHCPv6 has no field for the MAC. UEFI and iPXE name themselves by the
	// machine's UUID, but make their link-local address from the MAC.
	inAddress, _ := dhcpv6.GetMacAddressFromEUI64(from)
	request.macs = []net.HardwareAddr{relayed, inAddress}
	switch id := request.Options.ClientID().(type) {
	case *dhcpv6.DUIDLL:
		request.macs = append(request.macs, id.LinkLayerAddr)
	case *dhcpv6.DUIDLLT:
		request.macs = append(request.macs, id.LinkLayerAddr)
	}
	request.macs = slices.DeleteFunc(request.macs, func(mac net.HardwareAddr) bool { return len(mac) != 6 })
	return request, len(request.macs) > 0 && request.Options.ClientID() != nil
}

func (r *responder) client6(ctx context.Context, request request6) client {
	known := slices.IndexFunc(request.macs, func(mac net.HardwareAddr) bool {
		_, err := r.Directory.Payload(ctx, mac.String())
		return !errors.Is(err, model.NotFound)
	})
	c := client{mac: request.macs[max(known, 0)].String(), types: request.Options.ArchTypes()}
	c.ipxe = slices.ContainsFunc(request.Options.UserClasses(), func(class []byte) bool { return string(class) == "iPXE" })
	if classes := request.Options.VendorClass(intel); len(classes) > 0 {
		c.class = string(classes[0])
	}
	return c
}

// serverID is the same after a restart, and on every server with this address.
func (r *responder) serverID() dhcpv6.DUID { return &dhcpv6.DUIDUUID{UUID: r.Address.Addr().As16()} }

// answer6 returns the reply to a packet, or nil for silence.
func (r *responder) answer6(ctx context.Context, packet dhcpv6.DHCPv6, from net.IP) (dhcpv6.DHCPv6, error) {
	request, ok := unwrap6(packet, from)
	if !ok {
		return nil, nil
	}
	if server := request.Options.ServerID(); server != nil && !server.Equal(r.serverID()) {
		return nil, nil
	}
	c := r.client6(ctx, request)
	payload, answer, err := r.consider(ctx, c)
	if !answer {
		return nil, err
	}
	subnet, err := r.subnetOf(request.link)
	if err != nil {
		return nil, err
	}
	reply := &dhcpv6.Message{MessageType: dhcpv6.MessageTypeReply, TransactionID: request.TransactionID}
	reply.AddOption(dhcpv6.OptClientID(request.Options.ClientID()))
	reply.AddOption(dhcpv6.OptServerID(r.serverID()))
	switch request.MessageType {
	case dhcpv6.MessageTypeSolicit:
		reply.MessageType = dhcpv6.MessageTypeAdvertise
		err = r.lease6(ctx, c, subnet, request, reply)
	case dhcpv6.MessageTypeRequest, dhcpv6.MessageTypeRenew, dhcpv6.MessageTypeRebind:
		err = r.lease6(ctx, c, subnet, request, reply)
	case dhcpv6.MessageTypeInformationRequest:
	case dhcpv6.MessageTypeDecline:
		if ia := request.Options.OneIANA(); ia != nil && ia.Options.OneAddress() != nil {
			declined, _ := netip.AddrFromSlice(ia.Options.OneAddress().IPv6Addr)
			err = r.decline(ctx, c.mac, subnet, declined)
		}
		fallthrough
	case dhcpv6.MessageTypeRelease:
		// The address stays the client's, which comes back at the next boot.
		reply.AddOption(&dhcpv6.OptStatusCode{StatusCode: iana.StatusSuccess})
		payload = nil
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.describe6(c, r.nextStage(ctx, c, payload), reply)
	if relay, relayed := packet.(*dhcpv6.RelayMessage); relayed {
		return dhcpv6.NewRelayReplFromRelayForw(relay, reply)
	}
	return reply, nil
}

// lease6 answers the first identity association, if there is one.
func (r *responder) lease6(ctx context.Context, c client, subnet Subnet, request request6, reply *dhcpv6.Message) error {
	r.Directory.Seen(ctx, c.mac, "DHCP request")
	asked := request.Options.OneIANA()
	if asked == nil {
		return nil
	}
	identity := sha256.Sum256(append(request.Options.ClientID().ToBytes(), asked.IaId[:]...))
	addr, err := r.Directory.Lease(ctx, c.mac, fmt.Sprintf("%x", identity[:16]), subnet.Pool, r.LeaseTime)
	if err != nil {
		return fmt.Errorf("leasing an address to %s: %w", c.mac, err)
	}
	ia := &dhcpv6.OptIANA{IaId: asked.IaId, T1: r.LeaseTime / 2, T2: r.LeaseTime * 4 / 5}
	ia.Options.Add(&dhcpv6.OptIAAddress{IPv6Addr: addr.AsSlice(), PreferredLifetime: r.LeaseTime, ValidLifetime: r.LeaseTime})
	// With no lifetime, an address that has passed to someone else is taken back.
	if old := asked.Options.OneAddress(); old != nil && request.MessageType != dhcpv6.MessageTypeSolicit && !old.IPv6Addr.Equal(addr.AsSlice()) {
		ia.Options.Add(&dhcpv6.OptIAAddress{IPv6Addr: old.IPv6Addr})
	}
	reply.AddOption(ia)
	r.Log.Debug("leased an address", "mac", c.mac, "address", addr)
	return nil
}

func (r *responder) describe6(c client, file string, reply *dhcpv6.Message) {
	if len(r.DNS) > 0 {
		reply.AddOption(dhcpv6.OptDNS(r.nameServers()...))
	}
	if file == "" {
		return
	}
	// DHCPv6 has no field for a TFTP server either.
	if !strings.Contains(file, "://") {
		file = "tftp://[" + r.Address.Addr().String() + "]/" + file
	}
	reply.AddOption(dhcpv6.OptBootFileURL(file))
	if c.overHTTP() {
		reply.AddOption(&dhcpv6.OptVendorClass{EnterpriseNumber: intel, Data: [][]byte{[]byte(httpClass)}})
	}
}
