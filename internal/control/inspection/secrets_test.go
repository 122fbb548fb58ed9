package inspection_test

import (
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestARuleSendsNoStoredPasswordElsewhere(t *testing.T) {
	r := newRig(t, "")
	r.node("n", `{"driver_info":{"ipmi_address":"bmc.invalid","ipmi_password":"canary"}}`, macA)
	r.rule(`{"actions":[{"op":"set-attribute","args":["/driver_info/ipmi_address","other.invalid"]}]}`)
	r.inspect("n", machine, lifecycle.InspectFailed)
	r.ask("GET /v1/nodes/n", "", 200, "Give ipmi_password again", `"ipmi_address":"bmc.invalid"`)

	r.rule(`{"actions":[{"op":"set-attribute","args":["/driver_info/ipmi_password","canary"]}]}`)
	r.inspect("n", machine, lifecycle.Manageable)
	r.ask("GET /v1/nodes/n", "", 200, `"ipmi_address":"other.invalid"`)
}
