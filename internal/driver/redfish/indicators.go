package redfish

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

var ledStates = map[driver.IndicatorState]common.IndicatorLED{
	driver.IndicatorOff:      common.OffIndicatorLED,
	driver.IndicatorOn:       common.LitIndicatorLED,
	driver.IndicatorBlinking: common.BlinkingIndicatorLED,
}

// light is a resource that may have an indicator, in the old form or the new.
type light struct {
	link common.Link

	ID                      string `json:"Id"`
	UUID                    string
	ETag                    string `json:"@odata.etag"`
	IndicatorLED            common.IndicatorLED
	LocationIndicatorActive *bool
}

func (l light) state() driver.IndicatorState {
	for state, led := range ledStates {
		if l.IndicatorLED == led {
			return state
		}
	}
	switch {
	case l.IndicatorLED != "" || l.LocationIndicatorActive == nil:
		return driver.IndicatorUnknown
	case *l.LocationIndicatorActive:
		return driver.IndicatorOn
	}
	return driver.IndicatorOff
}

func (l light) states() []driver.IndicatorState {
	if l.IndicatorLED == "" {
		return []driver.IndicatorState{driver.IndicatorOff, driver.IndicatorOn}
	}
	return slices.Sorted(maps.Keys(ledStates))
}

func (c *conn) light(link common.Link) (light, error) {
	l := light{link: link}
	etag, err := c.get(link, &l)
	l.ETag = cmp.Or(etag, l.ETag)
	return l, err
}

// lights finds those of the system, its chassis and perhaps its drives, by indicator id.
func (c *conn) lights(withDrives bool) (map[string]light, error) {
	f, err := c.features()
	if err != nil {
		return nil, err
	}
	found := map[string]light{}
	add := func(l light, component string) {
		if l.IndicatorLED != "" || l.LocationIndicatorActive != nil {
			found[cmp.Or(l.UUID, l.ID)+"@"+component] = l
		}
	}
	add(f.light, "system")
	chassis, err := c.chassis(f.Links.Chassis)
	if err != nil {
		return nil, err
	}
	for _, link := range chassis {
		if l, err := c.light(link); err == nil {
			add(l, "chassis")
		} else if !absent(err) {
			return nil, err
		}
	}
	if !withDrives {
		return found, nil
	}
	storage, err := Client{c}.Storage()
	for _, s := range storage {
		for _, d := range s.Drives {
			add(light{
				link: common.Link(d.Link), ID: s.ID + ":" + d.ID,
				IndicatorLED: common.IndicatorLED(d.IndicatorLED), LocationIndicatorActive: d.LocationIndicatorActive,
			}, "disk")
		}
	}
	return found, err
}

// Indicators implements driver.IndicatorReader.
func (d *Driver) Indicators(ctx context.Context, t *driver.Target) ([]driver.Indicator, error) {
	lights, err := call(ctx, d, t, func(c *conn) (map[string]light, error) { return c.lights(true) })
	var indicators []driver.Indicator
	for _, id := range slices.Sorted(maps.Keys(lights)) {
		indicators = append(indicators, driver.Indicator{ID: id, State: lights[id].state(), States: lights[id].states()})
	}
	return indicators, err
}

// SetIndicator implements driver.IndicatorSetter. Many machines have just one
// way to show a light, so on may read back as blinking, and the reverse.
func (d *Driver) SetIndicator(ctx context.Context, t *driver.Target, id string, state driver.IndicatorState) error {
	return d.do(ctx, t, func(c *conn) error {
		lights, err := c.lights(strings.HasSuffix(id, "@disk"))
		if err != nil {
			return err
		}
		l, ok := lights[id]
		if !ok || !slices.Contains(l.states(), state) {
			return model.Invalid.Errorf("the BMC has no indicator %q that can be %q", c.quote(id), c.quote(string(state)))
		}
		lit := state != driver.IndicatorOff
		var change any = struct{ IndicatorLED common.IndicatorLED }{ledStates[state]}
		if l.IndicatorLED == "" {
			change = struct{ LocationIndicatorActive bool }{lit}
		}
		_, err = Client{c}.Patch(Link(l.link), change)
		return c.confirm(err, "the indicator's state", func() (bool, error) {
			now, err := c.light(l.link)
			return err == nil && now.state() != driver.IndicatorUnknown && (now.state() != driver.IndicatorOff) == lit, err
		})
	})
}
