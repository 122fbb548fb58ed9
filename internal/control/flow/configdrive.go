package flow

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/control/neutron"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/firstboot"
	"github.com/ingot-metal/ingot/internal/store"
)

// checkConfigDrive finds a bad config drive before the machine is touched.
// given, unless it is nil, takes the place of the stored one.
func (f *Flows) checkConfigDrive(ctx context.Context, m *machine.Machine, given json.RawMessage) error {
	n := new(*m.Node)
	if given != nil {
		n.InstanceInfo = n.InstanceInfo.With("configdrive", given)
	}
	switch inMemory := m.Method(model.DeployInterface) == driver.Ramdisk; {
	case inMemory && given != nil:
		return model.Unsupported.Errorf("The ramdisk deploy interface writes to no disk, so it cannot deliver a configdrive.")
	case inMemory && firstboot.Given(n.InstanceInfo):
		return model.Unsupported.Errorf("The ramdisk deploy interface writes to no disk, so it cannot deliver the os_ settings of instance_info.")
	}
	drive, err := f.configDrive(ctx, n)
	switch {
	case err != nil:
		return err
	case isDescription(drive):
		_, err = packConfigDrive(drive, n)
		return err
	case n.InstanceInfo.Has("configdrive"):
		return media.CheckConfigDrive(drive)
	}
	return nil
}

// isDescription tells a config drive in JSON from a ready-made one.
func isDescription(drive string) bool { return strings.HasPrefix(drive, "{") }

// configDrive returns what a deploy delivers: JSON, a ready-made drive, or "".
// An image of the library always gets a drive, or cloud-init would not run.
func (f *Flows) configDrive(ctx context.Context, n *model.Node) (string, error) {
	r := f.Store.Read(ctx)
	info, err := r.Reveal(n.UUID, store.InstanceInfo, n.InstanceInfo)
	if err != nil {
		return "", err
	}
	given := info.Text("configdrive")
	readyMade := given != "" && !isDescription(given)
	switch {
	case readyMade && firstboot.Given(info):
		return "", model.Invalid.Errorf("A ready-made config drive cannot take the os_ settings of instance_info. Remove them, or instance_info.configdrive.")
	case readyMade, !firstboot.Given(info) && !model.IsImageName(info.Text("image_source")):
		return given, nil
	}
	var base model.Object
	if given != "" && base.UnmarshalJSON([]byte(given)) != nil {
		return "", model.Invalid.Errorf("the config drive is not a JSON object")
	}
	settings, err := firstboot.Read(info)
	if err != nil {
		return "", err
	}
	wiring, err := WiringOf(r, n)
	if err != nil {
		return "", err
	}
	drive, err := settings.Drive(base, n.Name, wiring)
	return drive.JSON(), err
}

// packedConfigDrive returns the drive for the agent to write, or "".
func (j *job) packedConfigDrive(ctx context.Context) (string, error) {
	drive, err := j.configDrive(ctx, j.Node)
	if err != nil {
		return "", err
	}
	if drive, err = j.withNeutronsAddresses(ctx, drive); err != nil {
		return "", err
	}
	return packConfigDrive(drive, j.Node)
}

// withNeutronsAddresses completes a drive's network data from the node's VIFs.
func (j *job) withNeutronsAddresses(ctx context.Context, drive string) (string, error) {
	if drive == "" || j.Fabric == nil || !j.Node.UsesNeutron() || j.Config.Conductor.KeepConfigDrive {
		return drive, nil
	}
	repair := func(data model.Object) (model.Object, error) { return j.repairNetworkData(ctx, data) }
	if !isDescription(drive) {
		return media.EditNetworkData(drive, repair)
	}
	description := model.Object(drive)
	data, err := repair(description.Object("network_data"))
	if err != nil || data == "" {
		return drive, err
	}
	return description.With("network_data", data).JSON(), nil
}

func (j *job) repairNetworkData(ctx context.Context, data model.Object) (model.Object, error) {
	if !firstboot.NeedsRepair(data) {
		return data, nil
	}
	r := j.Store.Read(ctx)
	links, err := neutron.Read(r, j.Node)
	if err != nil {
		return "", err
	}
	settings, err := j.Fabric.TenantNetworks(ctx, links)
	if err != nil || len(settings.Networks) == 0 {
		return data, err
	}
	wiring, err := WiringOf(r, j.Node)
	if err != nil {
		return "", err
	}
	j.Record(model.Event{Text: "The config drive's network data was incomplete, and is filled in from Neutron"})
	return settings.Repair(data, wiring)
}

// packConfigDrive returns a drive as an agent takes it.
func packConfigDrive(drive string, n *model.Node) (string, error) {
	if !isDescription(drive) {
		return drive, nil
	}
	return media.ConfigDrive([]byte(drive), n.UUID, n.Name)
}

// WiringOf reads a node's ports and port groups.
func WiringOf(r store.Reader, n *model.Node) (firstboot.Wiring, error) {
	ports, err := store.Ports.Where(r, store.Equal("node_uuid", n.UUID))
	if err != nil {
		return firstboot.Wiring{}, err
	}
	groups, err := store.PortGroups.Where(r, store.Equal("node_uuid", n.UUID))
	return firstboot.Wiring{Ports: ports, Groups: groups}, err
}
