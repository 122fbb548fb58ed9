package network

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	everyNIC  = "all"
	maxVLANID = 4094
	// nicPatience is how long drivers get before a missing NIC is reported.
	nicPatience = time.Minute
)

// A VLAN is one entry of enable_vlan_interfaces.
type VLAN struct {
	// NIC is a name, a MAC address, or "all".
	NIC string
	// ID is 0 for all those that the NIC's switch announces by LLDP.
	ID int
}

// ParseVLANs reads a list of NIC.ID, NIC and "all", with commas between them.
func ParseVLANs(list string) ([]VLAN, error) {
	var vlans []VLAN
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		nic, number, hasID := strings.Cut(entry, ".")
		id, err := strconv.Atoi(number)
		if hasID && (nic == "" || err != nil || id < 1 || id > maxVLANID) {
			return nil, fmt.Errorf("%q must be NIC.ID with an ID from 1 to %d, NIC, or all", entry, maxVLANID)
		}
		if mac, err := net.ParseMAC(nic); err == nil {
			nic = mac.String()
		}
		vlans = append(vlans, VLAN{NIC: nic, ID: id})
	}
	return vlans, nil
}

func (v VLAN) isOn(nic netlink.Link) bool {
	a := nic.Attrs()
	return a.EncapType == "ether" && slices.Contains([]string{everyNIC, a.Name, a.HardwareAddr.String()}, v.NIC)
}

// keepVLANs puts the VLANs on their NICs as those appear.
func (m *Manager) keepVLANs(ctx context.Context, vlans []VLAN) {
	var started sync.Map // Two entries may name one VLAN.
	start := func(nic netlink.Link, id int) {
		name := fmt.Sprintf("%s.%d", nic.Attrs().Name, id)
		if _, again := started.LoadOrStore(name, true); !again {
			m.joinVLAN(ctx, nic, name, id)
		}
	}
	m.clients.Go(func() { m.reportMissingNICs(ctx, vlans) })
	m.eachNIC(ctx, func(nic netlink.Link) {
		wanted := slices.DeleteFunc(slices.Clone(vlans), func(v VLAN) bool { return !v.isOn(nic) })
		if len(wanted) == 0 || !m.bringUp(ctx, nic) {
			return
		}
		askSwitch := false
		for _, vlan := range wanted {
			if vlan.ID == 0 {
				askSwitch = true
			} else {
				start(nic, vlan.ID)
			}
		}
		if askSwitch {
			for _, id := range m.awaitAnnouncedVLANs(ctx, nic.Attrs().Name) {
				start(nic, id)
			}
		}
	})
}

func (m *Manager) reportMissingNICs(ctx context.Context, vlans []VLAN) {
	if !sleep(ctx, nicPatience) {
		return
	}
	links, err := netlink.LinkList()
	for _, vlan := range vlans {
		if err == nil && !slices.ContainsFunc(links, vlan.isOn) {
			m.log.Warn("enable_vlan_interfaces names a NIC that is not there; names here are eth0 and so on, and a MAC address is safer", "nic", vlan.NIC)
		}
	}
}

func (m *Manager) joinVLAN(ctx context.Context, nic netlink.Link, name string, id int) {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.ParentIndex = name, nic.Attrs().Index
	link, err := ensure(&netlink.Vlan{LinkAttrs: attrs, VlanId: id})
	if err != nil {
		m.log.Warn("cannot add a VLAN", "link", name, "error", err)
		return
	}
	m.log.Info("added a VLAN", "link", name)
	m.clients.Go(func() { m.useDHCP(ctx, link) })
}

// awaitAnnouncedVLANs listens until the switch names some, or the context ends.
func (m *Manager) awaitAnnouncedVLANs(ctx context.Context, nic string) []int {
	for sleep(ctx, 100*time.Millisecond) {
		heard, err := hardware.Neighbours(ctx, []proto.NIC{{Name: nic}}, time.Hour)
		if ids := announcedVLANs(heard[nic]); len(ids) > 0 {
			return ids
		}
		if err != nil && ctx.Err() == nil {
			m.log.Warn("cannot hear which VLANs the switch has", "link", nic, "error", err)
			sleep(ctx, time.Minute)
		}
	}
	return nil
}

// announcedVLANs reads the VLAN Name records of IEEE 802.1Q, annex D.2.3.
func announcedVLANs(records []proto.TLV) []int {
	const organisationSpecific, vlanName = 127, "0080c203"
	var ids []int
	for _, record := range records {
		rest, isVLAN := strings.CutPrefix(record.Hex, vlanName)
		value, err := hex.DecodeString(rest)
		if record.Type != organisationSpecific || !isVLAN || err != nil || len(value) < 2 {
			continue
		}
		if id := int(binary.BigEndian.Uint16(value)); id >= 1 && id <= maxVLANID {
			ids = append(ids, id)
		}
	}
	return ids
}
