package api

import (
	"encoding/json"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

func (a *API) rootRoutes() []route {
	return []route{{
		pattern: "GET /{$}", summary: "List the API's versions",
		rule: public, handle: listVersions,
	}, {
		pattern: "GET /v1", summary: "List the resources of this version",
		rule: public, handle: listResources,
	}}
}

type apiVersion struct {
	ID         string        `json:"id"`
	Links      []schema.Link `json:"links"`
	Status     string        `json:"status"`
	MinVersion string        `json:"min_version"`
	Version    string        `json:"version"`
}

func currentVersion(c *call) apiVersion {
	return apiVersion{"v1", c.view().SelfLink("/v1/"), "CURRENT", schema.VersionText(schema.MinVersion), schema.VersionText(schema.MaxVersion)}
}

func listVersions(c *call) error {
	return c.ok(struct {
		Name        string       `json:"name"`
		Description string       `json:"description"`
		Default     apiVersion   `json:"default_version"`
		Versions    []apiVersion `json:"versions"`
	}{"OpenStack Ironic API", "Ingot serves the Bare Metal API of OpenStack Ironic.", currentVersion(c), []apiVersion{currentVersion(c)}})
}

func listResources(c *call) error {
	index := map[string]json.RawMessage{
		"id": json.RawMessage(`"v1"`), "version": schema.AppendJSON(nil, currentVersion(c)),
		"links": schema.AppendJSON(nil, []map[string]string{
			{"href": c.baseURL() + "/v1/", "rel": "self"},
			{"href": "https://docs.openstack.org/api-ref/baremetal/", "rel": "describedby", "type": "text/html"},
		}),
		"media_types": json.RawMessage(`{"base":"application/json","type":"application/vnd.openstack.ironic.v1+json"}`),
	}
	for name, since := range map[string]int{
		"chassis": 0, "nodes": 0, "ports": 0, "drivers": 0, "lookup": 22, "heartbeat": 22, "portgroups": 23, "volume": schema.Volumes,
		"conductors": 49, "allocations": 52, "events": 54, "deploy_templates": 55, "shards": 82,
		"continue_inspection": 84, "runbooks": 92, "inspection_rules": 96,
	} {
		if c.version >= since {
			index[name] = c.links("/" + name + "/")
		}
	}
	return c.ok(index)
}
