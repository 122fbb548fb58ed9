package api

import "encoding/json"

func (a *API) rootRoutes() []route {
	type version struct {
		ID         string `json:"id"`
		Links      []link `json:"links"`
		Status     string `json:"status"`
		MinVersion string `json:"min_version"`
		Version    string `json:"version"`
	}
	current := func(c *call) version {
		return version{"v1", []link{{c.baseURL() + "/v1/", "self"}}, "CURRENT", versionText(minVersion), versionText(maxVersion)}
	}
	return []route{
		get("/{$}", 0, func(c *call) error {
			return c.ok(struct {
				Name        string    `json:"name"`
				Description string    `json:"description"`
				Default     version   `json:"default_version"`
				Versions    []version `json:"versions"`
			}{"OpenStack Ironic API", "Ingot serves the Bare Metal API of OpenStack Ironic.", current(c), []version{current(c)}})
		}).public(),
		get("/v1", 0, func(c *call) error {
			index := map[string]json.RawMessage{
				"id": json.RawMessage(`"v1"`), "version": appendJSON(nil, current(c)),
				"links": appendJSON(nil, []map[string]string{
					{"href": c.baseURL() + "/v1/", "rel": "self"},
					{"href": "https://docs.openstack.org/api-ref/baremetal/", "rel": "describedby", "type": "text/html"},
				}),
				"media_types": json.RawMessage(`{"base":"application/json","type":"application/vnd.openstack.ironic.v1+json"}`),
			}
			for name, since := range map[string]int{
				"chassis": 0, "nodes": 0, "ports": 0, "drivers": 0, "lookup": 22, "heartbeat": 22, "portgroups": 23, "volume": volumes,
				"conductors": 49, "allocations": 52, "events": 54, "deploy_templates": 55, "shards": 82,
				"continue_inspection": 84, "runbooks": 92, "inspection_rules": 96,
			} {
				if c.version >= since {
					index[name] = c.links("/" + name + "/")
				}
			}
			return c.ok(index)
		}).public(),
	}
}
