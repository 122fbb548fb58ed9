package proto

import "encoding/json"

// Disk is a whole block device. Sizes are in bytes.
type Disk struct {
	Name       string `json:"name"`
	Model      string `json:"model"`
	Size       int64  `json:"size"`
	Rotational bool   `json:"rotational"`
	WWN        string `json:"wwn"`
	Serial     string `json:"serial"`
	// UUID is that of a file system that takes up the whole disk.
	UUID               string `json:"uuid"`
	Vendor             string `json:"vendor"`
	WWNWithExtension   string `json:"wwn_with_extension"`
	WWNVendorExtension string `json:"wwn_vendor_extension"`
	HCTL               string `json:"hctl"`
	ByPath             string `json:"by_path"`
	LogicalSectors     int64  `json:"logical_sectors"`
	PhysicalSectors    int64  `json:"physical_sectors"`
	// Transport is "nvme", "sata", "sas", "fc", "iscsi", "usb", "virtio", "mmc" or empty.
	Transport string `json:"tran"`
}

// MarshalJSON gives null for what is not known, as ironic-python-agent does.
func (d Disk) MarshalJSON() ([]byte, error) {
	type fields Disk
	data, err := json.Marshal(fields(d))
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	for name, value := range members {
		if string(value) == `""` {
			members[name] = nil
		}
	}
	return json.Marshal(members)
}
