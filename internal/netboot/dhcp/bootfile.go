package dhcp

import (
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/ingot-metal/ingot/internal/bootmedia"
)

// wantsToBoot tells firmware and boot loaders from a running system.
func wantsToBoot(request *dhcpv4.DHCPv4) bool {
	return isIPXE(request) || len(request.ClientArch()) > 0 || strings.HasPrefix(request.ClassIdentifier(), "PXEClient")
}

func isIPXE(request *dhcpv4.DHCPv4) bool { return slices.Contains(request.UserClass(), "iPXE") }

// addBootFile names the next stage: iPXE for firmware, and the script for iPXE,
// which would otherwise load itself for ever. It uses the header and not option
// 67, which some ROMs read past its end.
func (r *responder) addBootFile(request, reply *dhcpv4.DHCPv4) {
	if !wantsToBoot(request) {
		return
	}
	file := r.ScriptURL
	if !isIPXE(request) {
		file = loader(request.ClientArch())
	}
	if file == "" {
		r.Log.Warn("no boot loader for this machine's firmware; only BIOS and x86-64 UEFI over PXE have one",
			"mac", request.ClientHWAddr.String(), "architecture", iana.Archs(request.ClientArch()).String())
		return
	}
	reply.BootFileName = file
	reply.ServerIPAddr = r.Address.Addr().AsSlice()
}

func loader(architectures []iana.Arch) string {
	if len(architectures) == 0 {
		return bootmedia.BIOSLoader // The oldest ROMs do not say.
	}
	for _, architecture := range architectures {
		switch architecture {
		case iana.INTEL_X86PC:
			return bootmedia.BIOSLoader
		case iana.EFI_X86_64, iana.EFI_BC: // RFC 4578 swapped these two, so firmware sends either.
			return bootmedia.UEFILoader
		}
	}
	return ""
}
