package fleet

import (
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

// checkSecrets refuses a change of driver_info or instance_info that would let
// a secret out. A secret that the change keeps is a mask in after.
func checkSecrets(field string, before, after model.Object) error {
	if before == after {
		return nil
	}
	stored := before.Fields()
	for _, key := range slices.Sorted(maps.Keys(after.Fields())) {
		if stored[key] != nil {
			continue
		}
		if meant := model.MisspeltSecret(key); meant != "" {
			return model.Invalid.Errorf("The key %q of %s looks like a misspelt secret. Did you mean %q?", key, field, meant)
		}
	}
	misdirected := model.Misdirected(field, before, after)
	if len(misdirected) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(misdirected)))
	return misdirected[first]
}
