package api

import (
	"encoding/json"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) volumeRoutes() []route {
	return []route{{
		pattern: "GET /v1/volume", since: schema.Volumes, summary: "Link to the volume resources",
		rule: "volume:list", handle: func(c *call) error { return linkVolumes(c, "/volume") },
	}, {
		pattern: "GET /v1/nodes/{ident}/volume", since: schema.Volumes, summary: "Link to a node's volume resources",
		rule: "volume:list", subject: a.nodes, handle: a.nodes.on(linkVolumesOfNode),
	}}
}

func linkVolumesOfNode(c *call, n *model.Node) error {
	return linkVolumes(c, "/nodes/"+n.UUID+"/volume")
}

func linkVolumes(c *call, path string) error {
	return c.ok(map[string]json.RawMessage{
		"links": c.links(path + "/"), "connectors": c.links(path + "/connectors"), "targets": c.links(path + "/targets"),
	})
}
