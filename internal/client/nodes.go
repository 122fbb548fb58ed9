package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// NodeSpec holds the fields that a node can be created with. The server
// chooses for those left empty.
type NodeSpec struct {
	UUID            string       `json:"uuid,omitempty"`
	Name            string       `json:"name,omitempty"`
	Driver          string       `json:"driver"`
	DriverInfo      model.Object `json:"driver_info,omitempty"`
	Properties      model.Object `json:"properties,omitempty"`
	InstanceInfo    model.Object `json:"instance_info,omitempty"`
	Extra           model.Object `json:"extra,omitempty"`
	ResourceClass   string       `json:"resource_class,omitempty"`
	ParentNode      string       `json:"parent_node,omitempty"`
	DisablePowerOff bool         `json:"disable_power_off,omitempty"`
	AutomatedClean  *bool        `json:"automated_clean,omitempty"`

	BIOSInterface       string `json:"bios_interface,omitempty"`
	BootInterface       string `json:"boot_interface,omitempty"`
	ConsoleInterface    string `json:"console_interface,omitempty"`
	DeployInterface     string `json:"deploy_interface,omitempty"`
	FirmwareInterface   string `json:"firmware_interface,omitempty"`
	InspectInterface    string `json:"inspect_interface,omitempty"`
	ManagementInterface string `json:"management_interface,omitempty"`
	NetworkInterface    string `json:"network_interface,omitempty"`
	PowerInterface      string `json:"power_interface,omitempty"`
	RAIDInterface       string `json:"raid_interface,omitempty"`
	RescueInterface     string `json:"rescue_interface,omitempty"`
	StorageInterface    string `json:"storage_interface,omitempty"`
	VendorInterface     string `json:"vendor_interface,omitempty"`
}

// A Node is a machine as the API shows it. A null field is empty here.
type Node struct {
	NodeSpec
	ProvisionState       lifecycle.State  `json:"provision_state"`
	TargetProvisionState lifecycle.State  `json:"target_provision_state"`
	ProvisionUpdatedAt   time.Time        `json:"provision_updated_at"`
	PowerState           model.PowerState `json:"power_state"`
	TargetPowerState     string           `json:"target_power_state"`
	LastError            string           `json:"last_error"`
	Reservation          string           `json:"reservation"`
	Maintenance          bool             `json:"maintenance"`
	MaintenanceReason    string           `json:"maintenance_reason"`
	Fault                string           `json:"fault"`
	Retired              bool             `json:"retired"`
	RetiredReason        string           `json:"retired_reason"`
	Protected            bool             `json:"protected"`
	ProtectedReason      string           `json:"protected_reason"`
	InstanceUUID         string           `json:"instance_uuid"`
	Traits               []string         `json:"traits"`
	DriverInternalInfo   model.Object     `json:"driver_internal_info"`
	CleanStep            Step             `json:"clean_step"`
	DeployStep           Step             `json:"deploy_step"`
	ServiceStep          Step             `json:"service_step"`
	CreatedAt            time.Time        `json:"created_at"`

	// Raw is the server's whole record, with the fields that this type lacks.
	Raw json.RawMessage `json:"-"`
}

// UnmarshalJSON fills the fields and keeps the text in Raw.
func (n *Node) UnmarshalJSON(data []byte) error {
	type fields Node
	*n = Node{Raw: append(json.RawMessage(nil), data...)}
	return json.Unmarshal(data, (*fields)(n))
}

// Step returns the running or failed step as "interface.step", or "".
func (n *Node) Step() string {
	for _, step := range []Step{n.CleanStep, n.DeployStep, n.ServiceStep} {
		if step.Step != "" {
			return step.Name()
		}
	}
	return ""
}

// NodePath returns the API path of the node with this name or UUID.
func NodePath(node string) string { return "/v1/nodes/" + Segment(node) }

// CreateNode enrols a node.
func (c *Client) CreateNode(ctx context.Context, spec NodeSpec) (*Node, error) {
	return call[Node](ctx, c, http.MethodPost, "/v1/nodes", spec)
}

// GetNode returns the node with this name or UUID.
func (c *Client) GetNode(ctx context.Context, node string) (*Node, error) {
	return call[Node](ctx, c, http.MethodGet, NodePath(node), nil)
}

// ListNodes returns all the nodes that match the API's query parameters in
// filter, which may be nil. They have every field unless filter names some.
func (c *Client) ListNodes(ctx context.Context, filter url.Values) ([]Node, error) {
	return List[Node](ctx, c, "/v1/nodes", "nodes", withDetail(filter))
}

// PatchNode applies all the operations or none, and returns the result.
func (c *Client) PatchNode(ctx context.Context, node string, patch ...PatchOp) (*Node, error) {
	return call[Node](ctx, c, http.MethodPatch, NodePath(node), patch)
}

// DeleteNode removes a node and its ports.
func (c *Client) DeleteNode(ctx context.Context, node string) error {
	return c.Do(ctx, http.MethodDelete, NodePath(node), nil, nil)
}

// SetMaintenance puts a node into maintenance; the reason is optional.
func (c *Client) SetMaintenance(ctx context.Context, node, reason string) error {
	body := struct {
		Reason string `json:"reason,omitempty"`
	}{reason}
	return c.Do(ctx, http.MethodPut, NodePath(node)+"/maintenance", body, nil)
}

// UnsetMaintenance takes a node out of maintenance.
func (c *Client) UnsetMaintenance(ctx context.Context, node string) error {
	return c.Do(ctx, http.MethodDelete, NodePath(node)+"/maintenance", nil, nil)
}

func withDetail(filter url.Values) url.Values {
	if filter.Has("fields") || filter.Has("detail") {
		return filter
	}
	query := url.Values{"detail": {"true"}}
	for key, values := range filter {
		query[key] = values
	}
	return query
}
