package api

import (
	"encoding/json"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// imageKeys are the members of instance_info that Metal3 compares with its own copy.
var imageKeys = []string{"image_source", "boot_iso", "image_checksum", "image_os_hash_value"}

// instanceInfoField masks URLs, with one exception. After a failed deploy
// Metal3 reports the error only if the image is the one that it asked for;
// otherwise it deploys again, for ever. So in that state the image is shown to
// those who may change driver_info, who could learn it through a proxy anyway.
func instanceInfoField() field[model.Node] {
	f := fetchedObjectField("instance_info", func(n *model.Node) *model.Object { return &n.InstanceInfo })
	f.show = func(b []byte, c *call, n *model.Node) []byte {
		shown := n.InstanceInfo.URLsMasked()
		if shown == n.InstanceInfo || n.State != lifecycle.DeployFailed || !c.may("node:update:driver_info", nodeTarget(n)) {
			return append(b, shown.JSON()...)
		}
		for _, key := range imageKeys {
			if n.InstanceInfo.Has(key) {
				shown = shown.With(key, n.InstanceInfo.Raw(key))
			}
		}
		return append(b, shown.JSON()...)
	}
	return f.storedIn("instance_info", "provision_state", "owner", "lessee")
}

// maintenanceReasonField withholds a reason that Ingot wrote from those who may
// not read last_error, since it is the text of an error too.
func maintenanceReasonField() field[model.Node] {
	open := textField("maintenance_reason", model.MaxMessage, func(n *model.Node) *string { return &n.MaintenanceReason })
	withheld := open.guarded("node:get:last_error", nodeTarget, "owner", "lessee", "reason_by_person")
	f := withheld
	f.show = func(b []byte, c *call, n *model.Node) []byte {
		if n.MaintenanceReason == "" || n.ReasonByPerson {
			return open.show(b, c, n)
		}
		return withheld.show(b, c, n)
	}
	return f
}

// revealPatchedMembers unmasks each member that a patch reaches into, since a
// mask stands for the secret in its place and a patch inside a list can move
// it. The others stay masked: a secret in clear counts as given by the caller.
func revealPatchedMembers(r store.Reader, n *model.Node, p patch) error {
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for name, info := range map[store.SecretField]*model.Object{store.DriverInfo: &n.DriverInfo, store.InstanceInfo: &n.InstanceInfo} {
		reached := map[string]json.RawMessage{}
		for _, op := range p {
			path := strings.Split(op.Path, "/")
			if op.field() != string(name) || len(path) <= 3 {
				continue
			}
			if key := unescape.Replace(path[2]); info.Has(key) {
				reached[key] = info.Raw(key)
			}
		}
		revealed, err := r.Reveal(n.UUID, name, model.NewObject(reached))
		if err != nil {
			return err
		}
		*info = info.Merge(revealed)
	}
	return nil
}
