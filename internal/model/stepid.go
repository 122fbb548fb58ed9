package model

import (
	"slices"
	"strings"
)

// CheckStepID refuses a text that cannot be a step's ID. Whether the step
// exists cannot be known here, since an agent brings its own.
func CheckStepID(id string) error {
	kind, name, _ := strings.Cut(id, ".")
	if name == "" || strings.ContainsAny(name, "* \t'\"[]") || !slices.Contains(interfaceKinds[:], InterfaceKind(kind)) {
		return Invalid.Errorf("%q does not name a step as interface.step, such as bios.factory_reset", Shorten(id, 80))
	}
	return nil
}
