package redfish

import (
	"context"
	"net/http"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

type vendorPart struct{ part }

// VendorInterface returns the redfish vendor interface.
func (d *Driver) VendorInterface() driver.Interface { return vendorPart{part{d}} }

// NodeMethods implements driver.Passthru.
func (p vendorPart) NodeMethods() driver.VendorMethods {
	return driver.VendorMethods{
		"create_subscription": {
			Description: "Has the BMC send its events to Destination. Also takes Context, Protocol, EventTypes and HttpHeaders.",
			HTTPMethod:  http.MethodPost, Run: p.subscribe,
		},
		"delete_subscription":   {Description: "Ends the subscription with the given id.", HTTPMethod: http.MethodDelete, Run: p.unsubscribe},
		"get_subscription":      {Description: "Shows the subscription with the given id.", HTTPMethod: http.MethodGet, Shared: true, Run: p.subscription},
		"get_all_subscriptions": {Description: "Lists the BMC's subscriptions.", HTTPMethod: http.MethodGet, Shared: true, Run: p.subscriptions},
		"eject_vmedia": {
			Description: "Empties the virtual drives: all, or those of the boot_device cd, dvd, usb or floppy.",
			HTTPMethod:  http.MethodPost, Async: true, Run: p.eject,
		},
	}
}

func (p vendorPart) eject(ctx context.Context, t *driver.Target, args model.Object) (any, error) {
	types, known := map[string][]string{"": nil, "cd": {"CD"}, "dvd": {"DVD"}, "usb": {"USBStick"}, "floppy": {"Floppy"}}[args.Text("boot_device")]
	// A misspelt argument must not widen the eject to every drive.
	if !known || len(args.Without("boot_device").Fields()) > 0 {
		return nil, model.Invalid.Errorf("The only argument is boot_device, which must be cd, dvd, usb or floppy.")
	}
	return nil, p.d.ejectTypes(ctx, t, types)
}
