package hardware

import (
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/diskhints"
)

const gib = 1 << 30

// textHints gives each hint's values on a disk. Any one of them may match.
var textHints = map[string]func(Disk) []string{
	"name":                 func(d Disk) []string { return []string{d.Name} },
	"model":                func(d Disk) []string { return []string{d.Model, d.ShortModel} },
	"vendor":               func(d Disk) []string { return []string{d.Vendor} },
	"serial":               func(d Disk) []string { return append([]string{d.Serial}, d.Serials...) },
	"wwn":                  func(d Disk) []string { return append([]string{d.WWN}, d.WWNs...) },
	"wwn_with_extension":   func(d Disk) []string { return append([]string{d.WWNWithExtension}, d.WWNs...) },
	"wwn_vendor_extension": func(d Disk) []string { return []string{d.WWNVendorExtension} },
	"hctl":                 func(d Disk) []string { return []string{d.HCTL} },
	"tran":                 func(d Disk) []string { return []string{d.Transport} },
	"by_path": func(d Disk) []string {
		paths := append([]string{d.ByPath}, d.ByPaths...)
		if d.Transport == "sata" { // udev also makes the older name, without the device number
			return append(paths, strings.TrimSuffix(d.ByPath, ".0"))
		}
		return paths
	},
}

// hinted returns the disk as hints see it.
func (d Disk) hinted() diskhints.Disk {
	return diskhints.Disk{Size: d.Size, Rotational: d.Rotational, Values: func(hint string) []string { return textHints[hint](d) }}
}

// Matches reports whether the disk meets every hint.
func (d Disk) Matches(hints diskhints.Hints) bool { return hints.Match(d.hinted()) }

func matching(hints diskhints.Hints) func(Disk) bool {
	return func(d Disk) bool { return hints.Match(d.hinted()) }
}
