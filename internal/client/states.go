package client

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// A Step is a clean, deploy or service step, in a request or on a node.
type Step struct {
	Interface string       `json:"interface"`
	Step      string       `json:"step"`
	Args      model.Object `json:"args,omitempty"`
	// Priority places a deploy step, and Order a step in a runbook.
	Priority *int `json:"priority,omitempty"`
	Order    *int `json:"order,omitempty"`

	ExecuteOnChildNodes     bool     `json:"execute_on_child_nodes,omitempty"`
	LimitChildNodeExecution []string `json:"limit_child_node_execution,omitempty"`
}

// Name returns "interface.step".
func (s Step) Name() string { return s.Interface + "." + s.Step }

// MarshalJSON gives args to a step with a priority, since the API demands them
// of a deploy step even if they are empty.
func (s Step) MarshalJSON() ([]byte, error) {
	type fields Step
	if s.Priority == nil {
		return json.Marshal(fields(s))
	}
	return json.Marshal(struct {
		fields
		Args model.Object `json:"args"`
	}{fields(s), s.Args})
}

// A ProvisionRequest is a verb with its arguments.
type ProvisionRequest struct {
	Target       lifecycle.Verb `json:"target"`
	CleanSteps   []Step         `json:"clean_steps,omitempty"`
	DeploySteps  []Step         `json:"deploy_steps,omitempty"`
	ServiceSteps []Step         `json:"service_steps,omitempty"`
	Runbook      string         `json:"runbook,omitempty"`
	// ConfigDrive is a JSON object, or a JSON string with a URL or a packed image.
	ConfigDrive    json.RawMessage `json:"configdrive,omitempty"`
	RescuePassword string          `json:"rescue_password,omitempty"`
	DisableRamdisk bool            `json:"disable_ramdisk,omitempty"`
}

// Provision asks for a change of provision state. It returns once the server
// has accepted it; WaitProvision follows the work.
func (c *Client) Provision(ctx context.Context, node string, request ProvisionRequest) error {
	return c.Do(ctx, http.MethodPut, NodePath(node)+"/states/provision", request, nil)
}

// SetPower asks for a change of power state. It returns once the server has
// accepted it; WaitPower follows the work.
func (c *Client) SetPower(ctx context.Context, node string, target model.PowerTarget) error {
	body := struct {
		Target model.PowerTarget `json:"target"`
	}{target}
	return c.Do(ctx, http.MethodPut, NodePath(node)+"/states/power", body, nil)
}
