package fleet

import (
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// VolumeConnectors creates, changes and deletes volume connectors.
type VolumeConnectors = parts[model.VolumeConnector]

// VolumeTargets does the same for volume targets.
type VolumeTargets = parts[model.VolumeTarget]

func newVolumeConnectors(s *Services) VolumeConnectors {
	return volumeParts(s, store.VolumeConnectors, "volume connector", func(v *model.VolumeConnector) *string { return &v.NodeUUID })
}

func newVolumeTargets(s *Services) VolumeTargets {
	return volumeParts(s, store.VolumeTargets, "volume target", func(v *model.VolumeTarget) *string { return &v.NodeUUID })
}

// volumeParts guards what a running system may have its root disk on.
func volumeParts[T any](s *Services, table *store.Table[T], noun string, node func(*T) *string) parts[T] {
	off := func(n *model.Node, action string) error {
		if n.PowerState == model.PowerOff && n.TargetPowerState == "" {
			return nil
		}
		return model.Invalid.Errorf("The requested action \"%s %s\" can not be performed on node %q unless it is powered off.", noun, action, n.Label())
	}
	return parts[T]{
		Records: Records[T]{s, table}, node: node,
		check:     func(*store.Tx, *model.Node, *T, *T) error { return nil },
		mayChange: func(n *model.Node, _, _ *T) error { return off(n, "update") },
		mayDelete: func(_ *store.Tx, n *model.Node, _ *T) error {
			// A node whose BMC cannot be reached would otherwise keep it for ever.
			unknown := n.PowerState == "" && n.TargetPowerState == ""
			if unknown && slices.Contains([]lifecycle.State{lifecycle.Enroll, lifecycle.Manageable, lifecycle.AdoptFailed}, n.State) {
				return nil
			}
			return off(n, "deletion")
		},
	}
}
