package inband

import (
	"encoding/json"

	"github.com/ingot-metal/ingot/internal/agent/diskhints"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// RAID returns the RAID interface whose steps are the agent's.
func RAID() driver.Choice {
	return driver.Choice{Name: string(driver.ViaAgent), Interface: agentRAID{}}
}

type agentRAID struct{ driver.StandardRAID }

func (agentRAID) Method() driver.Method         { return driver.ViaAgent }
func (agentRAID) Validate(*driver.Target) error { return nil }

// CheckRAID lets other controllers pass: a hardware manager may know them.
func (r agentRAID) CheckRAID(config model.Object) error {
	if err := r.StandardRAID.CheckRAID(config); err != nil {
		return err
	}
	volumes, err := proto.SoftwareVolumes(json.RawMessage(config.JSON()))
	if err != nil {
		return model.Invalid.Errorf("The RAID configuration is invalid: %w.", err)
	}
	for _, v := range volumes {
		for _, hints := range v.Disks {
			if _, err := diskhints.Parse(hints); err != nil {
				return model.Invalid.Errorf("The RAID configuration is invalid: physical_disks of the volume %s: %w.", v.Name, err)
			}
		}
	}
	return nil
}
