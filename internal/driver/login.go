package driver

import (
	"context"
	"errors"
	"fmt"
)

// ErrLoginRefused matches the error of a BMC that has refused a user name or
// password. BMCs lock an account after a few of those.
var ErrLoginRefused = errors.New("the BMC refused the user name or password")

// LoginGuard keeps a login that was refused from being tried again.
type LoginGuard interface {
	// Try runs use, unless the login has been refused. It notes a refusal if
	// use returns ErrLoginRefused.
	Try(ctx context.Context, login string, use func() error) error
}

// WithLogin runs use, which may log in to the BMC at address. The driver must
// have its turn at the BMC, so that the calls that wait learn of a refusal.
func (t *Target) WithLogin(ctx context.Context, address, username, password string, use func() error) error {
	if t.Logins == nil {
		return use()
	}
	return t.Logins.Try(ctx, fmt.Sprintf("%q %q %q", address, username, password), use)
}
