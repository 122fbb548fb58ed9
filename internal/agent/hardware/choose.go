package hardware

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/diskhints"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// ErrNoRootDisk means that no disk present qualifies; one may yet appear.
var ErrNoRootDisk = errors.New("no root disk")

// Policy is what a node says about its disks.
type Policy struct {
	root     diskhints.Hints
	rootText string
	skip     []skipEntry
	// skipArrays names the software RAID volumes whose disks are skipped.
	skipArrays []string
}

// skipEntry is an entry of skip_block_devices. Its hints are in the order of its names.
type skipEntry struct {
	diskhints.Hints
	names []string
}

// SkipPolicy reads properties.skip_block_devices alone, so that a bad root
// device hint does not stop cleaning.
func SkipPolicy(node proto.Node) (Policy, error) {
	var properties struct {
		Skip []diskhints.Raw `json:"skip_block_devices"`
	}
	if err := decode(node.Properties, &properties); err != nil {
		return Policy{}, fmt.Errorf("properties.skip_block_devices must be a list of objects: %w", err)
	}
	var p Policy
	for _, entry := range properties.Skip {
		if raw, ok := entry["volume_name"]; ok {
			var name string
			if json.Unmarshal(raw, &name) != nil || name == "" || len(entry) > 1 {
				return Policy{}, errors.New("properties.skip_block_devices: volume_name must be a name, alone in its entry")
			}
			p.skipArrays = append(p.skipArrays, name)
			continue
		}
		hints, err := diskhints.Parse(entry)
		if err == nil && len(hints) == 0 {
			err = errors.New("an entry is empty")
		}
		if err != nil {
			return Policy{}, fmt.Errorf("properties.skip_block_devices: %w", err)
		}
		p.skip = append(p.skip, skipEntry{hints, slices.Sorted(maps.Keys(entry))})
	}
	return p, nil
}

// RootPolicy also reads root_device, from instance_info or else properties.
func RootPolicy(node proto.Node) (Policy, error) {
	p, err := SkipPolicy(node)
	if err != nil {
		return Policy{}, err
	}
	for _, source := range []json.RawMessage{node.InstanceInfo, node.Properties} {
		var fields struct {
			Root diskhints.Raw `json:"root_device"`
		}
		if err := decode(source, &fields); err != nil {
			return Policy{}, fmt.Errorf("root_device must be an object: %w", err)
		}
		if len(fields.Root) == 0 {
			continue
		}
		if p.root, err = diskhints.Parse(fields.Root); err != nil {
			return Policy{}, fmt.Errorf("root_device: %w", err)
		}
		shown, err := json.Marshal(fields.Root)
		p.rootText = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(shown))
		return p, err
	}
	return p, nil
}

func decode(data json.RawMessage, into any) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, into)
}

// Hinted reports whether the node names its root disk.
func (p Policy) Hinted() bool { return len(p.root) > 0 }

// Names reports whether the node's root device hints describe the disk.
func (p Policy) Names(d Disk) bool { return p.Hinted() && d.Matches(p.root) }

// Excluded says why a disk, one of all, is neither erased nor deployed to, or returns "".
func (p Policy) Excluded(d Disk, all []Disk) string {
	switch {
	case d.Size == 0:
		return "its size is zero"
	case d.VirtualMedia:
		return "it is the BMC's virtual media"
	}
	return p.Listed(d, all)
}

// ListedReason is why a disk that skip_block_devices names is skipped.
const ListedReason = "it is listed in skip_block_devices"

// Listed says how skip_block_devices names a disk, one of all, or returns "".
func (p Policy) Listed(d Disk, all []Disk) string {
	if slices.ContainsFunc(d.Preferred(all).Arrays, func(name string) bool { return slices.Contains(p.skipArrays, name) }) {
		return "it holds an array that is listed in skip_block_devices"
	}
	for _, path := range all {
		// Skipping one path to a volume protects it on its other paths too.
		if (path.Name == d.Name || d.SameVolume(path)) && slices.ContainsFunc(p.skip, func(e skipEntry) bool { return matching(e.Hints)(path) }) {
			return ListedReason
		}
	}
	return ""
}

// SkipsDrive reports whether skip_block_devices names a whole NVMe drive. Only
// its serial and model can: all else describes one namespace.
func (p Policy) SkipsDrive(drive NVMeDrive) bool {
	whole := Disk{Disk: proto.Disk{Serial: drive.Serial, Model: drive.Model}, Serials: []string{drive.Serial}}
	ofNamespace := func(name string) bool { return name != "serial" && name != "model" }
	return slices.ContainsFunc(p.skip, func(e skipEntry) bool {
		return !slices.ContainsFunc(e.names, ofNamespace) && whole.Matches(e.Hints)
	})
}

// CheckSkips fails if an entry of skip_block_devices matches no disk but could
// mean one, because that disk lacks the attribute that the entry goes by.
func (p Policy) CheckSkips(all []Disk) error {
	for _, e := range p.skip {
		if slices.ContainsFunc(all, matching(e.Hints)) {
			continue
		}
		for _, d := range all {
			if name := e.undecided(d); name != "" && p.Excluded(d, all) == "" {
				return fmt.Errorf("an entry of skip_block_devices matches no disk, and may mean %s, whose %s is unknown; correct or remove the entry", d.Name, name)
			}
		}
	}
	return nil
}

// undecided names an attribute that the disk lacks, if no other rules it out.
func (e skipEntry) undecided(d Disk) (unknown string) {
	for i, name := range e.names {
		if values := textHints[name]; values != nil && cmp.Or(values(d)...) == "" {
			unknown = name
		} else if !e.Hints[i](d.hinted()) {
			return ""
		}
	}
	return unknown
}

// SameVolume reports whether two disks claim to be paths to one volume.
func (d Disk) SameVolume(o Disk) bool { return len(d.WWNs) > 0 && slices.Equal(d.WWNs, o.WWNs) }

// Usable returns one path to each disk that may be written.
func (p Policy) Usable(all []Disk) []Disk {
	return slices.DeleteFunc(Volumes(all), func(d Disk) bool { return d.ReadOnly || p.Excluded(d, all) != "" })
}

// RootDisk chooses the disk to deploy to: the first that matches the hints.
// With no hints it is the smallest of at least 4 GiB, or the only disk.
func (p Policy) RootDisk(all []Disk) (Disk, error) {
	if err := p.CheckSkips(all); err != nil {
		return Disk{}, err
	}
	var usable []Disk
	var seen []string
	for _, d := range all {
		note := p.Excluded(d, all)
		if note == "" && d.ReadOnly {
			note = "it is read-only"
		}
		if note == "" {
			usable = append(usable, d)
		}
		seen = append(seen, fmt.Sprintf("%s (%d MiB, serial %q, %s)", d.Name, d.Size>>20, d.Serial, cmp.Or(note, "usable")))
	}
	found := cmp.Or(strings.Join(seen, ", "), "no disks")
	if p.Hinted() {
		if i := slices.IndexFunc(usable, matching(p.root)); i >= 0 {
			return usable[i].Preferred(all), nil
		}
		return Disk{}, fmt.Errorf("%w matches the root_device hints %s; found %s", ErrNoRootDisk, p.rootText, found)
	}
	usable = p.Usable(all)
	slices.SortStableFunc(usable, func(a, b Disk) int { return cmp.Compare(a.Size, b.Size) })
	for _, d := range usable {
		if d.Size >= 4*gib || len(usable) == 1 {
			return d, nil
		}
	}
	return Disk{}, fmt.Errorf("%w of at least 4 GiB, and no root_device hint names another; found %s", ErrNoRootDisk, found)
}
