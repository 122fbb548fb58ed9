package api

import (
	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model"
)

const firmwareIdentity = 114

func listFirmware(c *call, n *model.Node) error {
	q := c.query(parameters{"detail": 0, "fields": 0})
	all := c.firmwareView(model.FirmwareRecord{}).names()
	fields := chosenFields(q, all, all)
	if q.Err != nil {
		return q.Err
	}
	records, err := c.api.Fleet.Nodes.Firmware(c.ctx(), n)
	if err != nil {
		return err
	}
	shown := []looseRecord{}
	for _, r := range records {
		shown = append(shown, c.firmwareView(r).pick(fields, "created_at", "updated_at"))
	}
	return c.ok(map[string][]looseRecord{"firmware": shown})
}

func (c *call) firmwareView(r model.FirmwareRecord) looseRecord {
	v := looseRecord{
		"component": r.Component, "initial_version": wire.Optional(r.InitialVersion), "current_version": wire.Optional(r.Version),
		"last_version_flashed": wire.Optional(r.LastFlashed), "created_at": wire.At(r.CreatedAt), "updated_at": wire.At(r.UpdatedAt),
	}
	if c.version >= firmwareIdentity {
		v["vendor"], v["model"], v["serial_number"] = wire.Optional(r.Vendor), wire.Optional(r.Model), wire.Optional(r.SerialNumber)
	}
	return v
}
