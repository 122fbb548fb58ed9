package redfish

import "github.com/stmcginnis/gofish/common"

// managers returns those that a system links to, or else the BMC's only one.
func (c *conn) managers(linked []common.Link) ([]common.Link, error) {
	if len(linked) > 0 {
		return linked, nil
	}
	return c.onlyMember(c.service.Managers)
}

// chassis returns those that a system links to, or else the BMC's only one.
func (c *conn) chassis(linked []common.Link) ([]common.Link, error) {
	return c.own(linked, c.service.Chassis, maxChassis)
}

// own is for resources that hold a machine's parts. The only one in a
// collection stands in for a missing link, unless other systems may share it.
func (c *conn) own(linked []common.Link, collection common.Link, limit int) ([]common.Link, error) {
	if len(linked) > 0 {
		return linked[:min(len(linked), limit)], nil
	}
	if system, err := c.onlyMember(c.service.Systems); system == nil {
		return nil, err
	}
	return c.onlyMember(collection)
}

// onlyMember returns nothing unless the collection has exactly one member.
func (c *conn) onlyMember(collection common.Link) ([]common.Link, error) {
	links, err := c.members(collection)
	if len(links) != 1 {
		return nil, err
	}
	return links, nil
}
