package api

import (
	"net/url"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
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
	fields := q.chosenFields(c.biosView("", model.BIOSSetting{}, model.BIOSRule{}).names(), biosBrief)
	if q.err != nil {
		return q.err
	}
	settings, registry, err := cachedBIOS(c, n)
	if err != nil {
		return err
	}
	shown := []view{}
	for _, s := range settings {
		shown = append(shown, pickBIOS(c.biosView(c.path("ident"), s, registry[s.Name]), fields))
	}
	return c.ok(map[string][]view{"bios": shown})
}

func getBIOSSetting(c *call, n *model.Node) error {
	if err := c.query(nil).err; err != nil {
		return err
	}
	settings, registry, err := cachedBIOS(c, n)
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
	return c.ok(map[string]view{name: shown})
}

func cachedBIOS(c *call, n *model.Node) ([]model.BIOSSetting, model.BIOSRegistry, error) {
	settings, _, err := store.BIOSSettings.Get(c.read(), n.UUID)
	if err != nil {
		return nil, nil, err
	}
	registry, _, err := store.BIOSRegistries.Get(c.read(), n.UUID)
	return settings, registry, err
}

func pickBIOS(v view, fields []string) view {
	return v.pick(fields, "created_at", "updated_at", "links")
}

func (c *call) biosView(ident string, s model.BIOSSetting, rule model.BIOSRule) view {
	return view{
		"name": s.Name, "value": s.Value, "created_at": timestamp(s.CreatedAt), "updated_at": timestamp(s.UpdatedAt),
		"links":          c.links("/nodes/" + url.PathEscape(ident) + "/bios/" + url.PathEscape(s.Name)),
		"attribute_type": optional(rule.Type), "allowable_values": append([]string{}, rule.AllowableValues...),
		"lower_bound": rule.LowerBound, "upper_bound": rule.UpperBound, "min_length": rule.MinLength, "max_length": rule.MaxLength,
		"read_only": rule.ReadOnly, "reset_required": rule.ResetRequired, "unique": rule.Unique,
	}
}
