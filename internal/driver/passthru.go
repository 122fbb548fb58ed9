package driver

import (
	"context"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
)

// VendorMethod is a call that a vendor interface adds to the API.
type VendorMethod struct {
	Description string
	HTTPMethod  string
	// Async methods are answered with 202 and no result.
	Async bool
	// Shared methods may run while the node is locked.
	Shared bool
	// Run checks its arguments. Its result is sent to the client as JSON.
	Run func(ctx context.Context, t *Target, args model.Object) (any, error)
}

// VendorMethods holds methods by name.
type VendorMethods map[string]VendorMethod

// Find returns the method that a request names.
func (m VendorMethods) Find(name, httpMethod string) (VendorMethod, error) {
	method, ok := m[name]
	switch {
	case !ok:
		return method, model.Invalid.Errorf("There is no vendor method %q; there are: %s.", model.Shorten(name, 80), model.Join(slices.Sorted(maps.Keys(m))))
	case method.HTTPMethod != httpMethod:
		return method, model.Invalid.Errorf("The vendor method %s takes %s, not %s.", name, method.HTTPMethod, httpMethod)
	}
	return method, nil
}

// Passthru is a vendor interface with methods that act on a node.
type Passthru interface {
	NodeMethods() VendorMethods
}

// TypePassthru is a vendor interface with methods that need no node. Their
// Target is nil.
type TypePassthru interface {
	TypeMethods() VendorMethods
}
