package openstack

import (
	"context"
	"net/http"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// Nova is told of changes of power.
type Nova struct{ *Session }

// NewNova checks the settings, and contacts nobody.
func NewNova(c config.Service) (*Nova, error) {
	s, err := NewSession(Kind{"Nova", "compute", "v2.1"}, c)
	return &Nova{s}, err
}

// ReportPower tells Nova the power state of an instance. It gives an error of
// the kind NotFound if the instance is not Nova's.
func (n *Nova) ReportPower(ctx context.Context, instance string, state model.PowerState) error {
	type event struct {
		Name     string `json:"name"`
		Instance string `json:"server_uuid"`
		Tag      string `json:"tag"`
	}
	tag := "POWER_OFF"
	if state == model.PowerOn {
		tag = "POWER_ON"
	}
	return n.call(ctx, request{
		method: http.MethodPost, path: "os-server-external-events",
		headers: map[string]string{"X-OpenStack-Nova-API-Version": "2.76"},
		body:    map[string][]event{"events": {{"power-update", instance, tag}}},
	}, nil)
}
