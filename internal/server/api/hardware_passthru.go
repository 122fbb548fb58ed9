package api

import (
	"net/http"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// vendorRequest reads the name of a vendor method and its arguments, which
// come in the body even with GET.
func (c *call) vendorRequest() (name string, args model.Object, err error) {
	q := c.query(parameters{"method": 0})
	if name = q.Values["method"]; name == "" {
		q.Note(model.Invalid.Errorf("The parameter method is required."))
	}
	q.Note(c.bodyIfAny(&args))
	return name, args, q.Err
}

func (c *call) vendorReply(method driver.VendorMethod, result any, err error) error {
	if err != nil || method.Async {
		return c.done(http.StatusAccepted, err)
	}
	return c.ok(result)
}

func (a *API) callNodeMethod(c *call, n *model.Node) error {
	name, args, err := c.vendorRequest()
	if err != nil {
		return err
	}
	return c.vendorReply(a.Fleet.Hardware.CallVendor(c.ctx(), n.UUID, name, c.request.Method, args))
}

func (a *API) listNodeMethods(c *call, n *model.Node) error {
	methods, err := a.Fleet.Hardware.VendorMethods(c.ctx(), n)
	if err != nil {
		return err
	}
	return c.showVendorMethods(methods, true)
}

// typeMethods are those of the hardware type's default vendor interface.
func typeMethods(h driver.HardwareType) driver.VendorMethods {
	if passthru, ok := h.Offers(model.VendorInterface)[0].Interface.(driver.TypePassthru); ok {
		return passthru.TypeMethods()
	}
	return nil
}

func callTypeMethod(c *call, h driver.HardwareType) error {
	name, args, err := c.vendorRequest()
	if err != nil {
		return err
	}
	method, err := typeMethods(h).Find(name, c.request.Method)
	if err != nil {
		return err
	}
	result, err := method.Run(c.ctx(), nil, args)
	return c.vendorReply(method, result, err)
}

func listTypeMethods(c *call, h driver.HardwareType) error {
	return c.showVendorMethods(typeMethods(h), false)
}

func (c *call) showVendorMethods(methods driver.VendorMethods, ofNode bool) error {
	type description struct {
		HTTPMethods []string `json:"http_methods"`
		Async       bool     `json:"async"`
		Description string   `json:"description"`
		Attach      bool     `json:"attach"`
		Exclusive   *bool    `json:"require_exclusive_lock,omitempty"`
	}
	shown := map[string]description{}
	for name, m := range methods {
		d := description{HTTPMethods: []string{m.HTTPMethod}, Async: m.Async, Description: m.Description}
		if ofNode {
			d.Exclusive = new(!m.Shared)
		}
		shown[name] = d
	}
	return c.ok(shown)
}
