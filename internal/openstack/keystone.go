package openstack

import (
	"context"
	"errors"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

const subjectHeader = "X-Subject-Token"

// Keystone validates tokens.
type Keystone struct{ *Session }

// NewKeystone asks the Keystone that it logs in to.
func NewKeystone(c config.Keystone) (*Keystone, error) {
	if c.AuthType == "none" {
		return nil, errors.New("auth_type cannot be none: Keystone validates tokens only for a login")
	}
	s, err := NewSession(Kind{"Keystone", "identity", "v3"}, config.Service{Login: c.Login, Endpoint: c.AuthURL, Timeout: c.Timeout})
	return &Keystone{s}, err
}

// Named is a user, project, domain or role.
type Named struct {
	ID     string
	Name   string
	Domain struct{ ID string }
}

// Identity is what a token proves.
type Identity struct {
	User Named
	// Project is zero unless the token is scoped to one.
	Project   Named
	System    struct{ All bool }
	Roles     []Named
	ExpiresAt time.Time `json:"expires_at"`
}

// Validate returns model.NotFound for a token that Keystone does not accept,
// and model.Unavailable if there is no telling.
func (k *Keystone) Validate(ctx context.Context, token string) (*Identity, error) {
	var reply struct{ Token Identity }
	// With no header to say that access rules are enforced here, Keystone refuses
	// the token of an application credential that has some.
	err := k.call(ctx, request{path: "auth/tokens?nocatalog", headers: map[string]string{subjectHeader: token}}, &reply)
	switch {
	case errors.Is(err, model.NotFound):
		return nil, err
	case err != nil:
		return nil, model.Unavailable.Errorf("%s", err.Error())
	case reply.Token.User.ID == "" || reply.Token.ExpiresAt.IsZero():
		return nil, model.Unavailable.Errorf("Keystone's reply names no user or no expiry")
	}
	return &reply.Token, nil
}

// Domain returns the domain of the project that Ingot logs in to or, for a
// login to the system, the default one.
func (k *Keystone) Domain(ctx context.Context) (string, error) {
	project, err := k.home(ctx)
	if project == nil {
		return "default", err
	}
	return project.Domain.ID, err
}
