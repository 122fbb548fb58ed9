package fleet

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

var datapathPattern = regexp.MustCompile(`^(0x)?[0-9a-f]{16}$`)

// checkLocalLink checks a port's local_link_connection, and returns it with
// the switch_id in its usual spelling.
func checkLocalLink(link model.Object, smartNIC bool) (model.Object, error) {
	keys := []string{"port_id", "switch_id", "switch_info", "hostname", "network_type", "vtep-logical-switch", "vtep-physical-switch"}
	for key, raw := range link.Fields() {
		if !slices.Contains(keys, key) || raw[0] != '"' {
			return "", model.Invalid.Errorf("A local_link_connection holds strings under the keys %s; %q does not fit.", model.Join(keys), model.Shorten(key, 80))
		}
	}
	kind, vtep := link.Text("network_type"), link.Has("vtep-logical-switch")
	located := link.Has("port_id") && (link.Has("switch_id") || link.Has("hostname") || vtep)
	switch {
	case smartNIC && link != "" && (!link.Has("port_id") || !link.Has("hostname")):
		return "", model.Invalid.Errorf("A Smart NIC port needs port_id and hostname in its local_link_connection.")
	case link.Has("network_type") && kind != "managed" && kind != "unmanaged":
		return "", model.Invalid.Errorf("The network_type of a local_link_connection must be managed or unmanaged.")
	case vtep != link.Has("vtep-physical-switch"):
		return "", model.Invalid.Errorf("In a local_link_connection, vtep-logical-switch and vtep-physical-switch go together.")
	case link != "" && !located && kind != "unmanaged":
		return "", model.Invalid.Errorf("A local_link_connection needs port_id with switch_id or hostname, unless its network_type is unmanaged.")
	case !link.Has("switch_id"):
		return link, nil
	}
	id := strings.ToLower(link.Text("switch_id"))
	if datapathPattern.MatchString(id) {
		return link.With("switch_id", id), nil
	}
	mac, err := model.ParseMAC(id)
	if err != nil {
		return "", model.Invalid.Errorf("The switch_id of a local_link_connection must be a MAC address or an OpenFlow datapath ID.")
	}
	return link.With("switch_id", mac), nil
}
