package api

import (
	"net/url"
	"slices"

	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model"
)

const biosRegistry = 74

var biosBrief = []string{"name", "value"}

func listBIOSSettings(c *call, n *model.Node) error {
	allowed := parameters{}
	if c.version >= biosRegistry {
		// Before that Ironic answers these with 400, not 406.
		allowed = parameters{"detail": 0, "fields": 0}
	}
	q := c.query(allowed)
	fields := chosenFields(q, c.biosView("", model.BIOSSetting{}, model.BIOSRule{}).names(), biosBrief)
	if q.Err != nil {
		return q.Err
	}
	settings, registry, err := c.api.Fleet.Nodes.BIOS(c.ctx(), n)
	if err != nil {
		return err
	}
	shown := []looseRecord{}
	for _, s := range settings {
		shown = append(shown, pickBIOS(c.biosView(c.path("ident"), s, registry[s.Name]), fields))
	}
	return c.ok(map[string][]looseRecord{"bios": shown})
}

func getBIOSSetting(c *call, n *model.Node) error {
	if err := c.query(nil).Err; err != nil {
		return err
	}
	settings, registry, err := c.api.Fleet.Nodes.BIOS(c.ctx(), n)
	if err != nil {
		return err
	}
	name := c.path("setting")
	i := slices.IndexFunc(settings, func(s model.BIOSSetting) bool { return s.Name == name })
	if i < 0 {
		return model.NotFound.Errorf("Node %s has no BIOS setting %q.", n.Label(), model.Shorten(name, 80))
	}
	shown := c.biosView(n.UUID, settings[i], registry[name])
	if c.version < biosRegistry {
		shown = pickBIOS(shown, biosBrief)
	}
	return c.ok(map[string]looseRecord{name: shown})
}

func pickBIOS(v looseRecord, fields []string) looseRecord {
	return v.pick(fields, "created_at", "updated_at", "links")
}

func (c *call) biosView(ident string, s model.BIOSSetting, rule model.BIOSRule) looseRecord {
	return looseRecord{
		"name": s.Name, "value": s.Value, "created_at": wire.At(s.CreatedAt), "updated_at": wire.At(s.UpdatedAt),
		"links":          c.links("/nodes/" + url.PathEscape(ident) + "/bios/" + url.PathEscape(s.Name)),
		"attribute_type": wire.Optional(rule.Type), "allowable_values": append([]string{}, rule.AllowableValues...),
		"lower_bound": rule.LowerBound, "upper_bound": rule.UpperBound, "min_length": rule.MinLength, "max_length": rule.MaxLength,
		"read_only": rule.ReadOnly, "reset_required": rule.ResetRequired, "unique": rule.Unique,
	}
}
