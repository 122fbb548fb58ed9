package api

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// These are the answers to a request that no route serves. Ironic's choices of
// status follow no rule, but its test suite insists on them.

// refuseVersion answers for a route that is newer than the request's version.
func (c *call) refuseVersion(r route) {
	collection, _, _ := strings.Cut(strings.TrimPrefix(r.path(), "/v1/"), "/")
	status, traits, reads := http.StatusNotFound, strings.Contains(r.path(), "/traits"), r.method() == http.MethodGet
	switch {
	case traits && collection == "nodes" && reads:
		status = http.StatusNotAcceptable
	case traits && collection == "nodes" && r.method() == http.MethodPut,
		!traits && !reads && slices.Contains([]string{"allocations", "deploy_templates", "runbooks", "inspection_rules"}, collection):
		status = http.StatusMethodNotAllowed
	case strings.Contains(r.path(), "/states/"):
		if err := c.authorize(r); err != nil {
			c.fail(err)
			return
		}
	}
	c.protocolError(status, c.needs(r.since, "This request").Error())
}

// refuseRoute is given the routes that the path has for other methods.
func (c *call) refuseRoute(methods map[string]route) {
	is := func(method, pattern string) bool {
		matches, _ := path.Match(pattern, c.request.URL.Path)
		return matches && c.request.Method == method
	}
	switch {
	case is(http.MethodDelete, "/v1/nodes/*/vifs"):
		c.fail(model.Invalid.Errorf("Name the VIF to detach, as in /v1/nodes/NODE/vifs/VIF."))
	case methods != nil || is(http.MethodPut, "/v1/nodes/*/states/*"):
		c.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
		c.protocolError(http.StatusMethodNotAllowed, "The method "+model.Shorten(c.request.Method, 20)+" is not allowed for this resource.")
	default:
		c.protocolError(http.StatusNotFound, "The resource could not be found.")
	}
}
