package api

import (
	"context"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// serverRoutes are about the server itself.
func (a *API) serverRoutes() []route {
	return []route{{
		pattern: "GET /healthcheck", summary: "Check that the server can reach its database",
		rule: public, handle: a.healthcheck,
	}, {
		pattern: "GET /metrics", summary: "Read metrics in Prometheus's format",
		rule: "metrics:get", handle: a.serveMetrics,
	}, {
		pattern: "GET /ingot/v1/openapi.json", summary: "Get this document",
		rule: "node:list", reply: model.Object(""), handle: a.serveOpenAPI,
	}}
}

func (a *API) serveMetrics(c *call) error {
	c.status = http.StatusOK
	a.Metrics.ServeHTTP(c.ResponseWriter, c.request)
	return nil
}

func (a *API) healthcheck(c *call) error {
	// Other reads wait for a database that restarts; a load balancer wants to know now.
	ctx, cancel := context.WithTimeout(c.ctx(), 2*time.Second)
	defer cancel()
	if err := a.Fleet.Servers.CheckHealth(ctx); err != nil {
		a.Log.Error("the health check failed", "id", c.id, "error", err)
		return model.Unavailable.Errorf("The database cannot be read or written.")
	}
	c.Header().Set("Content-Type", "text/plain; charset=utf-8")
	c.status = http.StatusOK
	_, _ = c.Write([]byte("OK")) // A client that has gone needs no answer.
	return nil
}
