package fleet

import (
	"net/netip"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestOnlyTheBootThatFetchedTheScriptIsRecognised(t *testing.T) {
	r := newRig(t)
	machine, other := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	now := model.Now()
	fetched := model.ScriptFetch{From: machine, At: now, BootID: "secret"}
	leased := fetched
	leased.Leased = true
	for name, c := range map[string]struct {
		script  model.ScriptFetch
		tokenAt time.Time
		caller  Caller
		want    model.Recognition
	}{
		"the address that fetched":      {script: fetched, caller: Caller{Address: machine}, want: model.ByBootScript},
		"the address that was leased":   {script: leased, caller: Caller{Address: machine}, want: model.ByLease},
		"another address with the ID":   {script: fetched, caller: Caller{Address: other, BootID: "secret"}, want: model.ByBootScript},
		"another address":               {script: fetched, caller: Caller{Address: other, BootID: "guess"}},
		"anyone before a fetch":         {caller: Caller{Address: machine}},
		"a second token for one script": {script: fetched, tokenAt: now.Add(time.Second), caller: Caller{Address: machine}},
	} {
		n := &model.Node{State: lifecycle.CleanWait}
		n.Boot.Script = c.script
		n.Boot.Payload.Loader = model.IPXE
		n.Agent.IssuedAt = c.tokenAt
		if got := r.Agents.recognise(n, c.caller); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
