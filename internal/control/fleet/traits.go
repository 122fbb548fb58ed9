package fleet

import (
	"github.com/ingot-metal/ingot/internal/model"
)

const maxTraits = 50

func checkTraits(traits []string) error {
	if len(traits) > maxTraits {
		return model.Invalid.Errorf("There can be at most %d traits.", maxTraits)
	}
	for _, trait := range traits {
		if err := model.CheckTrait(trait); err != nil {
			return err
		}
	}
	return nil
}
