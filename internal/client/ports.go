package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/ingot-metal/ingot/internal/model"
)

// A Port is one NIC of a node. To create one, Address and NodeUUID are enough.
type Port struct {
	UUID                string       `json:"uuid,omitempty"`
	Name                string       `json:"name,omitempty"`
	Address             string       `json:"address"`
	NodeUUID            string       `json:"node_uuid"`
	PXEEnabled          *bool        `json:"pxe_enabled,omitempty"`
	PhysicalNetwork     string       `json:"physical_network,omitempty"`
	LocalLinkConnection model.Object `json:"local_link_connection,omitempty"`
	Extra               model.Object `json:"extra,omitempty"`

	// Raw is the server's whole record, with the fields that this type lacks.
	Raw json.RawMessage `json:"-"`
}

// UnmarshalJSON fills the fields and keeps the text in Raw.
func (p *Port) UnmarshalJSON(data []byte) error {
	type fields Port
	*p = Port{Raw: append(json.RawMessage(nil), data...)}
	return json.Unmarshal(data, (*fields)(p))
}

func portPath(port string) string { return "/v1/ports/" + Segment(port) }

// CreatePort adds a port to a node.
func (c *Client) CreatePort(ctx context.Context, port Port) (*Port, error) {
	return call[Port](ctx, c, http.MethodPost, "/v1/ports", port)
}

// GetPort returns the port with this UUID or name.
func (c *Client) GetPort(ctx context.Context, port string) (*Port, error) {
	return call[Port](ctx, c, http.MethodGet, portPath(port), nil)
}

// ListPorts returns all the ports that match the API's query parameters in
// filter, such as node and address. They have every field unless filter names some.
func (c *Client) ListPorts(ctx context.Context, filter url.Values) ([]Port, error) {
	return List[Port](ctx, c, "/v1/ports", "ports", withDetail(filter))
}

// PatchPort applies all the operations or none, and returns the result.
func (c *Client) PatchPort(ctx context.Context, port string, patch ...PatchOp) (*Port, error) {
	return call[Port](ctx, c, http.MethodPatch, portPath(port), patch)
}

// DeletePort removes a port.
func (c *Client) DeletePort(ctx context.Context, port string) error {
	return c.Do(ctx, http.MethodDelete, portPath(port), nil, nil)
}
