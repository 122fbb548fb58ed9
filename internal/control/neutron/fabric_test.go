package neutron

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/openstack"
)

func show(options []openstack.DHCPOption) string {
	var all []string
	for _, o := range options {
		if o.Value == nil {
			all = append(all, "-"+o.Name)
		} else {
			all = append(all, fmt.Sprintf("v%d %s=%s", o.Version, o.Name, *o.Value))
		}
	}
	return strings.Join(all, "; ")
}

func TestBootOptions(t *testing.T) {
	v4, v6 := netip.MustParseAddrPort("192.0.2.1:6180"), netip.MustParseAddrPort("[2001:db8::1]:6180")
	uefi := media.Firmware{Arch: model.X86, Mode: model.UEFI}
	for boot, want := range map[Boot]string{
		{Server: v4, Loader: model.IPXE, Firmware: uefi}:                             "v4 66=192.0.2.1; v4 150=192.0.2.1; v4 255=192.0.2.1; v4 tag:!ipxe,67=snponly.efi; v4 tag:ipxe,67=http://192.0.2.1:6180/boot.ipxe",
		{Server: v4, Loader: model.GRUB, Firmware: uefi, OverHTTP: true}:             "v4 60=HTTPClient; v4 67=http://192.0.2.1:6180/grubx64.efi",
		{Server: v4, Loader: model.GRUB, Firmware: uefi, OverHTTP: true, Shim: true}: "v4 60=HTTPClient; v4 67=http://192.0.2.1:6180/shimx64.efi",
		{Server: v6, Loader: model.IPXE, Firmware: uefi}:                             "v6 tag:!ipxe6,59=tftp://[2001:db8::1]/snponly.efi; v6 tag:ipxe6,59=http://[2001:db8::1]:6180/boot.ipxe",
	} {
		options, err := boot.Options()
		if got := show(options); err != nil || got != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
		tenants := openstack.DHCPOption{Name: "42", Value: new("192.0.2.9"), Version: 4}
		if removed := replacing(append(options, tenants), nil); len(removed) != len(options) || strings.Contains(show(removed), "42") {
			t.Errorf("of %s it removes %s", want, show(removed))
		}
	}
	if update := replacing([]openstack.DHCPOption{{Name: "67", Value: new("the-tenants.efi"), Version: 4}}, nil); len(update) > 0 {
		t.Errorf("a tenant's own boot file gets %s", show(update))
	}
	if _, err := (Boot{Server: v4, Loader: model.IPXE, Firmware: media.Firmware{Arch: "riscv64", Mode: model.UEFI}}).Options(); model.KindOf(err) != model.Unsupported {
		t.Errorf("got %v", err)
	}
}

func TestNoPortCarriesTwoVIFsOrOneFromAnotherPhysicalNetwork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, physical := &Wiring{Node: &model.Node{}}, rapid.SampledFrom([]string{"", "a", "b"})
		groups := []Link{{Group: &model.PortGroup{}}, {Group: &model.PortGroup{}}}
		for i, l := range groups {
			l.Group.UUID, l.Group.PhysicalNetwork = fmt.Sprint("group", i), physical.Draw(t, "group's network")
		}
		for i := range rapid.IntRange(0, 5).Draw(t, "ports") {
			p := &model.Port{Record: model.Record{UUID: fmt.Sprint("port", i)}, PhysicalNetwork: physical.Draw(t, "network"), PXEEnabled: rapid.Bool().Draw(t, "pxe")}
			if g := rapid.IntRange(-2, 1).Draw(t, "group"); g >= 0 {
				p.PortGroupUUID, p.PhysicalNetwork, groups[g].Ports = groups[g].Group.UUID, groups[g].Group.PhysicalNetwork, append(groups[g].Ports, p)
			}
			w.Links = append(w.Links, Link{Ports: []*model.Port{p}})
		}
		w.Links = append(w.Links, groups...)
		used := map[*model.Port]bool{}
		for range 6 {
			wanted := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "the VIF's network")
			choice := rapid.SampledFrom([]Choice{{}, {}, {Port: "port0"}, {Group: "group0"}}).Draw(t, "choice")
			l, err := w.Choose(choice, []string{wanted})
			for _, other := range w.Links {
				suits := len(other.Ports) > 0 && !used[other.Ports[0]] && other.physical() == wanted
				if choice == (Choice{}) && suits && (err != nil || l.physical() != wanted) {
					t.Fatalf("%s was passed over: %v", other, err)
				}
			}
			if err != nil {
				continue
			}
			for _, p := range l.Ports {
				if used[p] || (p.PhysicalNetwork != "" && p.PhysicalNetwork != wanted) {
					t.Fatalf("it chose %+v", p)
				}
				used[p] = true
			}
			if info := model.Object("").With(model.TenantNetwork.VIFKey(), "vif"); l.Group != nil {
				l.Group.InternalInfo = info
			} else {
				l.Ports[0].InternalInfo = info
			}
		}
	})
}
