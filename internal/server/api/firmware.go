package api

import (
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

const firmwareIdentity = 114

func listFirmware(c *call, n *model.Node) error {
	q := c.query(parameters{"detail": 0, "fields": 0})
	all := c.firmwareView(model.FirmwareRecord{}).names()
	fields := q.chosenFields(all, all)
	if q.err != nil {
		return q.err
	}
	records, _, err := store.FirmwareRecords.Get(c.read(), n.UUID)
	if err != nil {
		return err
	}
	shown := []view{}
	for _, r := range records {
		shown = append(shown, c.firmwareView(r).pick(fields, "created_at", "updated_at"))
	}
	return c.ok(map[string][]view{"firmware": shown})
}

func (c *call) firmwareView(r model.FirmwareRecord) view {
	v := view{
		"component": r.Component, "initial_version": optional(r.InitialVersion), "current_version": optional(r.Version),
		"last_version_flashed": optional(r.LastFlashed), "created_at": timestamp(r.CreatedAt), "updated_at": timestamp(r.UpdatedAt),
	}
	if c.version >= firmwareIdentity {
		v["vendor"], v["model"], v["serial_number"] = optional(r.Vendor), optional(r.Model), optional(r.SerialNumber)
	}
	return v
}
