package dhcp

import (
	"context"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

// bootServerPort is where PXE firmware asks a proxy again, once it has an address.
const bootServerPort = 4011

// skipMenu is the PXE vendor option that says to fetch the boot file at once.
var skipMenu = []byte{6, 1, 8, 255}

// answerAsProxy names the boot file and leaves the address to another server,
// as in the PXE specification, 2.2.3. It speaks only to firmware that has
// something to boot, and only to a request of the kind asked.
func (r *responder) answerAsProxy(ctx context.Context, request *dhcpv4.DHCPv4, asked, kind dhcpv4.MessageType) (*dhcpv4.DHCPv4, error) {
	c := client4(request)
	if !isEthernetRequest(request) || request.MessageType() != asked || !c.boots() {
		return nil, nil
	}
	payload, _, err := r.consider(ctx, c)
	if payload == nil {
		return nil, err
	}
	r.Directory.Seen(ctx, c.mac, "DHCP request")
	reply, err := r.reply(request, kind, dhcpv4.WithOption(dhcpv4.OptClassIdentifier(pxeClass)),
		dhcpv4.WithClientIP(request.ClientIPAddr), dhcpv4.WithOptionCopied(request, dhcpv4.OptionClientMachineIdentifier))
	if err != nil {
		return nil, err
	}
	if r.addBootFile(ctx, c, payload, reply); reply.BootFileName == "" {
		return nil, nil
	}
	// Much UEFI firmware ignores an offer with this option, and asks again anyway.
	if c.ipxe || c.firmware() == firmwares[0] {
		reply.UpdateOption(dhcpv4.OptGeneric(dhcpv4.OptionVendorSpecificInformation, skipMenu))
	}
	return reply, nil
}
