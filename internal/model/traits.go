package model

import "regexp"

// traitPattern takes any name in the namespaces of the standard traits, whose
// list grows with each OpenStack release.
var traitPattern = regexp.MustCompile(`^(CUSTOM|COMPUTE|HW|MISC|OWNER|STORAGE)_[A-Z0-9_]+$`)

// CheckTrait accepts the name of a trait.
func CheckTrait(trait string) error {
	if len(trait) > 255 || !traitPattern.MatchString(trait) {
		return Invalid.Errorf("%q is not a trait: use CUSTOM_ and then capitals, digits and _, 255 characters at most.", Shorten(trait, 80))
	}
	return nil
}
