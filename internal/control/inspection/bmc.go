package inspection

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// BMCs lists the addresses that the machine's BMC says it has. One without an
// address reports 0.0.0.0 or the like, which many machines would share.
func (r *Report) BMCs() []netip.Addr {
	var found []netip.Addr
	for _, text := range []string{r.Inventory.BMC, r.Inventory.BMCv6} {
		if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() {
			found = append(found, address.WithZone("").Unmap())
		}
	}
	return found
}

// BMCHosts lists the names and addresses under which driver_info has a BMC.
func BMCHosts(info model.Object) []string {
	// The address of a bridge is that of a chassis, not of one machine in it.
	bridged := !slices.Contains([]string{"", "no"}, info.Text("ipmi_bridging"))
	var hosts []string
	for key := range info.Fields() {
		host := info.Text(key)
		if !strings.HasSuffix(key, "_address") || (bridged && strings.HasPrefix(key, "ipmi_")) {
			continue
		}
		if u, err := url.Parse(host); err == nil && u.Host != "" {
			host = u.Hostname()
		} else if bare, _, err := net.SplitHostPort(host); err == nil {
			host = bare
		}
		if host = strings.Trim(host, "[]"); host != "" {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
