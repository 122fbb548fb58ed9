// Package ironicimport reads a running Ironic through its API, and turns what it
// holds into records for Ingot to import. It sends Ironic nothing but GET, and
// only reads its database.
package ironicimport

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// oldestVersion is the first in which every list has the parameter detail.
const oldestVersion = 43

// Source is an Ironic.
type Source struct {
	api     *client.Client
	version int
}

// headers replaces the client's API version, which Ironic may not have.
type headers struct {
	next   http.RoundTripper
	source *Source
	token  string
}

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-OpenStack-Ironic-API-Version", fmt.Sprint("1.", h.source.version))
	if h.token != "" {
		r.Header.Set("X-Auth-Token", h.token)
	}
	return h.next.RoundTrip(r)
}

// Open takes over the client, and agrees on the newest version that both sides
// have. token, if set, is one of Keystone's.
func Open(ctx context.Context, api *client.Client, token string) (*Source, error) {
	s := &Source{api: api, version: 1}
	api.HTTP.Transport = headers{cmp.Or(api.HTTP.Transport, http.DefaultTransport), s, token}
	var root struct {
		Default struct{ Version string } `json:"default_version"`
	}
	if err := api.Do(ctx, http.MethodGet, "/", nil, &root); err != nil {
		return nil, err
	}
	theirs := minor(root.Default.Version)
	if theirs < oldestVersion {
		return nil, fmt.Errorf("it does not offer version 1.%d or later of the Bare Metal API", oldestVersion)
	}
	s.version = min(theirs, minor(client.APIVersion))
	return s, nil
}

func minor(version string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(version, "1.")) // 0 is too old.
	return n
}

// A collection is one of Ironic's lists.
type collection struct {
	kind      schema.Kind
	path, key string
	since     int
}

var nodeCollection = collection{schema.NodeKind, "/v1/nodes", "nodes", 1}

// collections are in the order in which their records can be stored.
var collections = []collection{
	{schema.ChassisKind, "/v1/chassis", "chassis", 1},
	nodeCollection,
	{schema.PortGroupKind, "/v1/portgroups", "portgroups", 23},
	{schema.PortKind, "/v1/ports", "ports", 1},
	{schema.VolumeConnectors.Kind, "/v1/volume/connectors", "connectors", 32},
	{schema.VolumeTargets.Kind, "/v1/volume/targets", "targets", 32},
	{schema.AllocationKind, "/v1/allocations", "allocations", 52},
	{schema.RunbookKind, "/v1/runbooks", "runbooks", 92},
	{schema.DeployTemplates.Kind, "/v1/deploy_templates", "deploy_templates", 55},
	{schema.InspectionRules.Kind, "/v1/inspection_rules", "inspection_rules", 96},
}

// list returns the records with the given fields, or with all.
func (s *Source) list(ctx context.Context, c collection, fields string) ([]model.Object, error) {
	if s.version < c.since {
		return nil, nil
	}
	query := url.Values{}
	if fields != "" {
		query.Set("fields", fields)
	} else if c.kind != schema.AllocationKind {
		query.Set("detail", "true")
	}
	// A plain list hides children, and Ironic 29 makes a patched node its own child.
	if c.kind == schema.NodeKind && s.version >= 83 {
		query.Set("include_children", "true")
	}
	records, err := client.List[model.Object](ctx, s.api, c.path, c.key, query)
	if c.kind == schema.InspectionRules.Kind && isNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing the %s: %w", c.key, err)
	}
	return records, nil
}
