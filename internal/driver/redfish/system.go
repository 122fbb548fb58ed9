package redfish

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/ingot-metal/ingot/internal/model"
)

// system is a ComputerSystem.
type system struct {
	link common.Link

	Type       string `json:"@odata.type"`
	ETag       string `json:"@odata.etag"`
	PowerState schema.PowerState
	Boot       struct {
		bootSource
		Allowed []schema.BootSourceOverrideTarget `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	}
	Actions struct {
		Reset struct {
			Target  string
			Allowed []schema.ResetType `json:"ResetType@Redfish.AllowableValues"`
		} `json:"#ComputerSystem.Reset"`
	}
	EthernetInterfaces common.Link
	Links              struct{ Chassis []common.Link }
}

// system reads the node's machine afresh.
func (c *conn) system() (*system, error) { return c.systemWith(nil) }

// systemWith also decodes the document into more, unless that is nil.
func (c *conn) systemWith(more any) (*system, error) {
	if c.systemID == "" && c.onlySystem == "" {
		if err := c.findOnlySystem(); err != nil {
			return nil, err
		}
	}
	s := &system{link: common.Link(cmp.Or(c.systemID, c.onlySystem))}
	etag, err := c.get(s.link, &both{s, more})
	switch {
	case absent(err):
		c.onlySystem = ""
		return nil, fmt.Errorf("the BMC has no system at %s: check redfish_system_id", c.quote(s.link.String()))
	case err != nil:
		return nil, err
	case s.Type != "" && !strings.HasPrefix(strings.TrimPrefix(s.Type, "#"), "ComputerSystem."):
		// A chassis has a power state too, and may hold other people's machines.
		return nil, model.Invalid.Errorf("redfish_system_id names a %s, not a ComputerSystem", c.quote(s.Type))
	}
	s.ETag = cmp.Or(etag, s.ETag)
	return s, nil
}

// both decodes one document into two values, of which the second may be nil.
type both [2]any

func (b *both) UnmarshalJSON(data []byte) error {
	if err := decode(data, b[0]); err != nil || b[1] == nil {
		return err
	}
	return decode(data, b[1])
}

// features are the parts of a ComputerSystem that power control does not need,
// and so is not exposed to.
type features struct {
	light
	Manufacturer, BiosVersion      string
	Bios, SecureBoot, VirtualMedia common.Link
	Links                          struct{ Chassis, ManagedBy []common.Link }
}

func (c *conn) features() (*features, error) {
	f := &features{}
	s, err := c.systemWith(f)
	if err != nil {
		return nil, err
	}
	f.link, f.ETag = s.link, s.ETag
	return f, nil
}

// findOnlySystem never guesses: the wrong system is somebody else's machine.
func (c *conn) findOnlySystem() error {
	links, err := c.members(c.service.Systems)
	switch {
	case err != nil:
		return err
	case len(links) == 0:
		return model.DeviceFailed.Errorf("the BMC lists no system")
	case len(links) > 1:
		return model.Invalid.Errorf("the BMC has %d systems: set redfish_system_id to one of %s", len(links), c.quote(fmt.Sprint(links)))
	}
	c.onlySystem = links[0].String()
	return nil
}
