package neutron

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/openstack"
)

// DHCP's options, by the names that Neutron passes on to dnsmasq and OVN.
const (
	optionVendorClass = "60"
	optionClientID    = "61"
	optionServerName  = "66"
	optionFile        = "67"
	optionServer      = "150"
	// optionNextServer is no option, but dnsmasq's name for the field siaddr.
	optionNextServer = "255"
	optionURL6       = "59"
)

// Boot is what a machine is to load from the network.
type Boot struct {
	// Server is the address and port of Ingot's HTTP boot service.
	Server netip.AddrPort
	Loader model.Loader
	media.Firmware
	// Shim gives UEFI firmware the signed loaders in place of Loader.
	Shim     bool
	OverHTTP bool
}

// Options returns the options that lead the machine to Ingot. Firmware gets a
// loader; iPXE gets the script, or it would load itself for ever.
func (b Boot) Options() ([]openstack.DHCPOption, error) {
	family := b.Loader
	if b.Shim && b.Mode == model.UEFI {
		family = media.Shim
	}
	file, base, address := media.LoaderName(family, b.Firmware), "http://"+b.Server.String()+"/", b.Server.Addr().String()
	if file == "" {
		return nil, model.Unsupported.Errorf("Ingot has no %s loader for %s under %s", b.Loader, model.Shorten(string(b.Arch), 40), b.Mode)
	}
	var options []openstack.DHCPOption
	version, fileOption, tag := 4, optionFile, "ipxe"
	add := func(name, value string) {
		options = append(options, openstack.DHCPOption{Name: name, Value: &value, Version: version})
	}
	switch v6 := b.Server.Addr().Is6(); {
	case v6:
		if version, fileOption, tag = 6, optionURL6, "ipxe6"; b.OverHTTP {
			file = base + file
		} else {
			file = "tftp://[" + address + "]/" + file
		}
	case b.OverHTTP:
		file = base + file
		add(optionVendorClass, "HTTPClient")
	default:
		add(optionServerName, address)
		add(optionServer, address)
		add(optionNextServer, address)
	}
	if b.Loader == model.IPXE {
		add("tag:!"+tag+","+fileOption, file)
		add("tag:"+tag+","+fileOption, base+media.ScriptFile)
	} else {
		add(fileOption, file)
	}
	return options, nil
}

// replacing returns the update that leaves a port with only the wanted boot
// options. Those of a port whose boot file is not Ingot's are the tenant's own.
func replacing(present, wanted []openstack.DHCPOption) []openstack.DHCPOption {
	update := slices.Clone(wanted)
	if !slices.ContainsFunc(present, func(o openstack.DHCPOption) bool { return o.Value != nil && media.IsLoader(*o.Value) }) {
		return update
	}
	for _, o := range present {
		number := o.Name[strings.LastIndex(o.Name, ",")+1:]
		forBoot := slices.Contains([]string{optionVendorClass, optionServerName, optionFile, optionServer, optionNextServer, optionURL6}, number)
		if forBoot && !slices.ContainsFunc(wanted, func(w openstack.DHCPOption) bool { return w.Name == o.Name && w.Version == o.Version }) {
			update = append(update, openstack.DHCPOption{Name: o.Name, Version: o.Version})
		}
	}
	return update
}

func sameJSON(a, b model.Object) bool {
	var first, second any
	return a.Decode(&first) == nil && b.Decode(&second) == nil && reflect.DeepEqual(first, second)
}
