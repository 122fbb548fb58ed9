package inband

import (
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// Autodetect is the deploy interface that chooses another for each deploy.
type Autodetect struct {
	// Candidates are tried in order, and the last is taken if none fits. There is at least one.
	Candidates []driver.Method
	AllowMD5   bool
}

// Validate implements driver.Interface.
func (a Autodetect) Validate(t *driver.Target) error {
	return inBand{a.Choose(t, false), a.AllowMD5}.Validate(t)
}

// MustAskRegistry reports whether the choice depends on what a registry holds.
func (a Autodetect) MustAskRegistry(t *driver.Target) bool {
	return a.Choose(t, true) != a.Choose(t, false)
}

// Choose implements driver.Chooser.
func (a Autodetect) Choose(t *driver.Target, isContainer bool) driver.Method {
	info := t.InstanceInfo
	fits := func(method driver.Method) bool {
		switch method {
		case driver.Ramdisk:
			marked, _ := model.ParseBool(info.Text("ironic_ramdisk_deploy"))
			return marked && hasBootFiles(info)
		case driver.Bootc:
			return isContainer && strings.HasPrefix(info.Text("image_source"), ociScheme)
		default:
			return true
		}
	}
	if i := slices.IndexFunc(a.Candidates, fits); i >= 0 {
		return a.Candidates[i]
	}
	return a.Candidates[len(a.Candidates)-1]
}
