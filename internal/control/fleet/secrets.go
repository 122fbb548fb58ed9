package fleet

import (
	"context"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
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

// Reveal unmasks the secrets in a node's driver_info and instance_info.
func (f Nodes) Reveal(ctx context.Context, in Tx, n *model.Node) error {
	r := f.s.read(ctx, in)
	driverInfo, err := r.Reveal(n.UUID, store.DriverInfo, n.DriverInfo)
	if err != nil {
		return err
	}
	instanceInfo, err := r.Reveal(n.UUID, store.InstanceInfo, n.InstanceInfo)
	if err != nil {
		return err
	}
	n.DriverInfo, n.InstanceInfo = driverInfo, instanceInfo
	return nil
}
