package ipmi

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// maxRawBytes leaves room for two hops in a message of 255 bytes.
const maxRawBytes = 224

// functions are ipmitool's names for network functions.
var functions = map[string]string{"chassis": "0", "bridge": "2", "se": "4", "app": "6", "firmware": "8", "storage": "10", "transport": "12"}

type vendorPart struct{ d *Driver }

// VendorInterface returns the ipmitool vendor interface.
func (d *Driver) VendorInterface() driver.Interface { return vendorPart{d} }

// Validate implements driver.Interface.
func (p vendorPart) Validate(t *driver.Target) error { return p.d.Validate(t) }

// NodeMethods implements driver.Passthru.
func (p vendorPart) NodeMethods() driver.VendorMethods {
	return driver.VendorMethods{
		"send_raw": {
			Description: `Sends the BMC the command in raw_bytes, such as "0x06 0x01".`,
			HTTPMethod:  http.MethodPost, Async: true, Run: p.sendRaw,
		},
		"bmc_reset": {
			Description: "Restarts the BMC: warm, unless the argument warm is false.",
			HTTPMethod:  http.MethodPost, Async: true, Run: p.reset,
		},
	}
}

// Steps implements driver.Stepper.
func (p vendorPart) Steps() []driver.Step {
	return []driver.Step{{
		Name: "send_raw", Priority: driver.OnRequest(lifecycle.CleanWork, lifecycle.DeployWork, lifecycle.ServiceWork), Crash: model.Halt,
		Args: map[string]model.Arg{"raw_bytes": {Description: `The network function, command and data, such as "0x06 0x01".`, Required: true}},
		Check: func(args model.Object) error {
			_, err := parseRaw(args)
			return err
		},
		Run: func(ctx context.Context, call *driver.Call) (model.Outcome, error) {
			_, err := p.sendRaw(ctx, call.Target, call.Args)
			return model.Outcome{}, err
		},
	}}
}

// parseRaw never repeats the bytes in an error: they may set a password.
func parseRaw(args model.Object) (request, error) {
	const highestFunction = 0x3e
	words := strings.Fields(args.Text("raw_bytes"))
	if len(words) < 2 || len(words) > maxRawBytes {
		return request{}, model.Invalid.Errorf(`raw_bytes must be a string of 2 to %d bytes, such as "0x06 0x01"`, maxRawBytes)
	}
	if number, named := functions[strings.ToLower(words[0])]; named {
		words[0] = number
	}
	raw := make([]byte, len(words))
	for i, word := range words {
		n, err := strconv.ParseUint(word, 0, 8)
		if err != nil {
			return request{}, model.Invalid.Errorf("item %d of raw_bytes is not a byte, such as 0x1f or 31", i+1)
		}
		raw[i] = byte(n)
	}
	if raw[0] > highestFunction || raw[0]%2 == 1 {
		return request{}, model.Invalid.Errorf("raw_bytes must begin with the network function of a request: an even number up to %#x", highestFunction)
	}
	return request{command: types.Command{NetFn: types.NetFn(raw[0]), ID: raw[1], Name: "the raw command"}, data: raw[2:]}, nil
}

func (p vendorPart) sendRaw(ctx context.Context, t *driver.Target, args model.Object) (any, error) {
	r, err := parseRaw(args)
	if err != nil {
		return nil, err
	}
	return nil, p.d.do(ctx, t, func(ctx context.Context, s *session) error { return s.order(ctx, r.command, r.data...) })
}

func (p vendorPart) reset(ctx context.Context, t *driver.Target, args model.Object) (any, error) {
	warm, err := args.Bool("warm", true)
	if err != nil {
		return nil, err
	}
	return nil, p.d.do(ctx, t, func(ctx context.Context, s *session) error {
		if warm {
			return s.order(ctx, types.CommandWarmReset)
		}
		err := s.order(ctx, types.CommandColdReset)
		if !unanswered(err) {
			return err
		}
		// By section 20.2 it may restart without an answer. The session then is gone.
		if _, silent := s.ask(ctx, types.CommandGetDeviceID); errors.Is(silent, errSilent) && ctx.Err() == nil {
			return nil
		}
		return err
	})
}
