package dhcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/insomniacslk/dhcp/iana"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/model"
)

// The vendor classes of firmware, which a reply must repeat to be believed.
const (
	pxeClass  = "PXEClient"
	httpClass = "HTTPClient"
)

// firmwares maps the architecture types of RFC 4578 and RFC 5970.
var firmwares = map[iana.Arch]media.Firmware{
	iana.INTEL_X86PC: {Arch: model.X86, Mode: model.BIOS},
	// RFC 4578 swapped these two, so firmware sends either.
	iana.EFI_X86_64:      {Arch: model.X86, Mode: model.UEFI},
	iana.EFI_BC:          {Arch: model.X86, Mode: model.UEFI},
	iana.EFI_X86_64_HTTP: {Arch: model.X86, Mode: model.UEFI},
	iana.EFI_ARM64:       {Arch: model.ARM, Mode: model.UEFI},
	iana.EFI_ARM64_HTTP:  {Arch: model.ARM, Mode: model.UEFI},
}

// A client is what a request of either IP version says of its sender.
type client struct {
	mac   string
	types iana.Archs
	class string
	ipxe  bool
}

// boots tells firmware and boot loaders from a running system.
func (c client) boots() bool {
	return c.ipxe || len(c.types) > 0 || c.overHTTP() || strings.HasPrefix(c.class, pxeClass)
}

func (c client) overHTTP() bool { return strings.HasPrefix(c.class, httpClass) }

// firmware is zero for a kind that Ingot does not know.
func (c client) firmware() media.Firmware {
	if len(c.types) == 0 {
		return firmwares[iana.INTEL_X86PC] // The oldest ROMs do not say.
	}
	for _, kind := range c.types {
		if firmware, ok := firmwares[kind]; ok {
			return firmware
		}
	}
	return media.Firmware{}
}

// A responder decides what to say to a request. It touches no socket.
type responder struct{ Config }

// consider reports whether the client gets an answer at all, and returns what
// it is to boot, if anything.
func (r *responder) consider(ctx context.Context, c client) (payload *netboot.Payload, answer bool, err error) {
	payload, err = r.Directory.Payload(ctx, c.mac)
	if errors.Is(err, model.NotFound) {
		payload, err = r.Directory.Discovery(c.firmware().Arch)
	}
	switch {
	case errors.Is(err, model.NotFound):
		r.Log.Debug("ignoring DHCP from a machine that is not enrolled", "mac", c.mac)
		return nil, false, nil
	case !c.boots():
		return nil, true, nil
	case err != nil:
		// Silence makes firmware ask again; a bare address would make it give up.
		return nil, false, fmt.Errorf("finding what to boot: %w", err)
	}
	return payload, true, nil
}

// nextStage returns a URL, the name of a file on TFTP, or "". Firmware gets a
// loader. iPXE gets the script, or it would load itself for ever.
func (r *responder) nextStage(ctx context.Context, c client, payload *netboot.Payload) string {
	if payload == nil {
		return ""
	}
	firmware, family := c.firmware(), cmp.Or(payload.Loader, model.IPXE)
	if firmware.Arch != "" && firmware.Arch != cmp.Or(payload.Arch, model.X86) {
		sign := fmt.Sprintf("DHCP request from %s firmware, which properties.cpu_arch does not name", firmware.Arch)
		r.Log.Warn("no boot loader after a "+sign, "mac", c.mac)
		r.Directory.Seen(ctx, c.mac, sign)
		return ""
	}
	if c.ipxe && family == model.IPXE {
		return r.ScriptURL
	}
	if payload.Shim && firmware.Mode == model.UEFI {
		family = media.Shim
	}
	name := media.LoaderName(family, firmware)
	if name == "" {
		r.Log.Warn("no boot loader for this machine's firmware", "mac", c.mac, "architecture", c.types.String())
	} else if c.overHTTP() {
		return strings.TrimSuffix(r.ScriptURL, media.ScriptFile) + name
	}
	return name
}
