package fleet

import (
	"regexp"

	"github.com/ingot-metal/ingot/internal/model"
)

const maxTraits = 50

// traitPattern takes any name in the namespaces of the standard traits, whose
// list grows with each OpenStack release.
var traitPattern = regexp.MustCompile(`^(CUSTOM|COMPUTE|HW|MISC|OWNER|STORAGE)_[A-Z0-9_]+$`)

// CheckTrait accepts the name of a trait.
func CheckTrait(trait string) error {
	if len(trait) > 255 || !traitPattern.MatchString(trait) {
		return model.Invalid.Errorf("%q is not a trait: use CUSTOM_ and then capitals, digits and _, 255 characters at most.", model.Shorten(trait, 80))
	}
	return nil
}

func checkTraits(traits []string) error {
	if len(traits) > maxTraits {
		return model.Invalid.Errorf("There can be at most %d traits.", maxTraits)
	}
	for _, trait := range traits {
		if err := CheckTrait(trait); err != nil {
			return err
		}
	}
	return nil
}
