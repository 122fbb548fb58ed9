package flow

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func hasSoftwareRAID(n *model.Node) bool {
	volumes, _ := proto.SoftwareVolumes(json.RawMessage(n.RAIDConfig.JSON()))
	return len(volumes) > 0
}

func configuresRAID(step model.Step) bool {
	return step.Interface == model.RAIDInterface && slices.Contains([]string{proto.StepCreateRAID, proto.StepDeleteRAID, proto.StepApplyRAID}, step.Name)
}

// prepareRAID is called before each in-band step is sent.
func (j *job) prepareRAID(step *model.Step, params *proto.StepParams) (err error) {
	params.Node.RAIDConfig = json.RawMessage(j.Node.RAIDConfig.JSON())
	if step.Interface != model.RAIDInterface {
		return nil
	}
	switch step.Name {
	case proto.StepCreateRAID:
		// ironic-python-agent takes no arguments, and with no target reports success.
		params.Node.TargetRAIDConfig, err = proto.FilterRAID(params.Node.TargetRAIDConfig, json.RawMessage(step.Args.JSON()))
		if err != nil {
			return model.Invalid.Errorf("%w", err)
		}
		step.Args = ""
	case proto.StepApplyRAID:
		if planner, ok := machine.Has[driver.RAIDPlanner](j.machine, model.RAIDInterface); ok {
			return planner.CheckRAID(step.Args.Object("raid_config"))
		}
	}
	return nil
}

// keepRAID is called once for each in-band step that has ended, well or not.
func (j *job) keepRAID(step model.Step, command proto.Command) error {
	if step.Interface != model.RAIDInterface || command.Status != proto.Succeeded {
		return nil
	}
	switch step.Name {
	case proto.StepDeleteRAID:
		j.Update(func(n *model.Node) {
			n.RAIDConfig = ""
			// Any other hint still names a disk.
			if strings.HasPrefix(n.Properties.Object("root_device").Text("name"), "/dev/md") {
				n.Properties = n.Properties.Without("root_device")
			}
		})
	case proto.StepCreateRAID, proto.StepApplyRAID:
		var reply model.Object
		_ = reply.UnmarshalJSON(command.Result) // what is not an object has no logical disks either
		made := reply.Object(string(j.Op.Work) + "_result")
		var config struct {
			Disks []model.Object `json:"logical_disks"`
		}
		if made.Decode(&config) != nil || len(config.Disks) == 0 {
			return model.DeviceFailed.Errorf(`the agent reports no logical disk; software RAID needs "controller": "software"`)
		}
		made = made.With("last_updated", model.Now().Format("2006-01-02 15:04:05.000000"))
		j.Update(func(n *model.Node) {
			n.RAIDConfig = made
			for _, d := range config.Disks {
				if root, _ := d.Bool("is_root_volume", false); root {
					describeRoot(n, d)
				}
			}
		})
	}
	return nil
}

// describeRoot tells a scheduler the root volume's size and level, as Ironic does.
func describeRoot(n *model.Node, volume model.Object) {
	if size, err := volume.Int("size_gb", 0); err == nil && size > 0 {
		n.Properties = n.Properties.With("local_gb", size)
	}
	if hint := volume.Object("root_device_hint"); hint != "" {
		n.Properties = n.Properties.With("root_device", hint)
	}
	rules.SetCapabilities(n, map[string]string{"raid_level": volume.Text("raid_level")})
}
