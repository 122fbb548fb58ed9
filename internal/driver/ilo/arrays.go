package ilo

import (
	"cmp"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
)

// array is a Smart Array controller. HPE shows its drives in one resource and
// takes its configuration in another, which only Location ties together.
type array struct {
	Model, Location string
	Links           struct{ PhysicalDrives redfish.Link }
	// Config is empty for a controller that cannot be configured.
	Config  redfish.Link
	Volumes []volume
}

// volume is a logical drive.
type volume struct {
	ID          string `json:"VolumeUniqueIdentifier"`
	Name        string `json:"LogicalDriveName"`
	Raid        string
	CapacityGiB int64
	DataDrives  []string
}

type arrayConfig struct {
	Location      string
	LogicalDrives []volume
}

func (a array) String() string { return a.Model + " in " + a.Location }

// readArrays fails as Unsupported if there is no controller.
func readArrays(c redfish.Client, sys system) ([]array, error) {
	var storage struct {
		Links struct{ ArrayControllers redfish.Link }
	}
	if err := c.Get(sys.Oem.Hpe.Links.SmartStorage, &storage); err != nil {
		return nil, err
	}
	arrays, err := redfish.Each[array](c, storage.Links.ArrayControllers)
	if len(arrays) == 0 {
		return nil, cmp.Or(err, model.Unsupported.Errorf("it shows no controller; it learns of them when the machine starts"))
	}
	for i := range arrays {
		arrays[i].Model, arrays[i].Location = redfish.Label(arrays[i].Model), redfish.Label(arrays[i].Location)
	}
	for _, link := range sys.Oem.Hpe.SmartStorageConfig {
		var config arrayConfig
		if err := c.Get(link, &config); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(arrays, func(a array) bool { return a.Location == redfish.Label(config.Location) }); i >= 0 {
			arrays[i].Config, arrays[i].Volumes = link, config.LogicalDrives
		}
	}
	return arrays, nil
}

func (a array) volumesNow(c redfish.Client) ([]volume, error) {
	var config arrayConfig
	err := c.Get(a.Config, &config)
	return config.LogicalDrives, err
}

var smartStorage = feature{name: "Smart Array controllers"}
