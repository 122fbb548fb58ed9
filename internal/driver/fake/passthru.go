package fake

import (
	"context"
	"net/http"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

func (vendor) Settings() map[string]string {
	return map[string]string{
		"B1": "An example of a setting; nothing reads it. Optional.",
		"B2": "Another example; nothing reads it. Optional.",
	}
}

func (v vendor) NodeMethods() driver.VendorMethods {
	compare := func(word string, async, shared bool) driver.VendorMethod {
		return driver.VendorMethod{
			Description: "Tells whether the argument bar is " + word + ".", HTTPMethod: http.MethodPost, Async: async, Shared: shared,
			Run: func(ctx context.Context, _ *driver.Target, args model.Object) (any, error) {
				if args.Text("bar") == "" {
					return nil, model.Invalid.Errorf("The argument bar is required.")
				}
				return args.Text("bar") == word, v.answer(ctx)
			},
		}
	}
	return driver.VendorMethods{
		"second_method":             compare("kazoo", true, false),
		"third_method_sync":         compare("meow", false, false),
		"fourth_method_shared_lock": compare("woof", true, true),
		"log_passthrough": {
			Description: "Takes any arguments and does nothing.", HTTPMethod: http.MethodPost, Async: true,
			Run: func(ctx context.Context, _ *driver.Target, _ model.Object) (any, error) { return nil, v.answer(ctx) },
		},
	}
}
