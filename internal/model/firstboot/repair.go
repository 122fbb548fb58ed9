package firstboot

import (
	"encoding/json"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// givenData is a network_data.json from elsewhere, as far as a repair reads it.
type givenData struct {
	Links, Networks, Services []model.Object
}

func (d givenData) empty() bool { return len(d.Links)+len(d.Networks)+len(d.Services) == 0 }

func lacksMTU(link model.Object) bool { return string(link.Fields()["mtu"]) == "null" }

// NeedsRepair reports whether network data is empty, or has a link whose MTU is
// null. Nova writes either when it does not yet know an instance's ports.
func NeedsRepair(data model.Object) bool {
	var given givenData
	if data.Decode(&given) != nil {
		return false
	}
	for _, link := range given.Links {
		if lacksMTU(link) {
			return true
		}
	}
	return given.empty()
}

// Repair fills network data from the networks of s: all of it if it is empty,
// and otherwise the MTUs that are null.
func (s Settings) Repair(data model.Object, wiring Wiring) (model.Object, error) {
	made, err := s.networkData(wiring)
	if err != nil {
		return "", err
	}
	var given givenData
	if err := data.Decode(&given); err != nil || given.empty() {
		return model.NewObject(made), err
	}
	mtus := map[string]json.RawMessage{}
	for _, link := range made.Links {
		mtus[link.Text("ethernet_mac_address")] = link.Raw("mtu")
	}
	for i, link := range given.Links {
		if mtu := mtus[strings.ToLower(link.Text("ethernet_mac_address"))]; mtu != nil && lacksMTU(link) {
			given.Links[i] = link.With("mtu", mtu)
		}
	}
	return data.With("links", given.Links), nil
}
