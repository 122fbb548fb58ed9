package hardware

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

// watchful has every periodic task run often.
const watchful = `
[conductor]
sync_power_state_interval = 0.02
power_failure_recovery_interval = 0.02
[sensor_data]
send_sensor_data = true
interval = 1
[ipmi]
min_command_interval = 0.001
`

// letSweepsPass gives the periodic tasks time to do what they must not.
func letSweepsPass() { time.Sleep(300 * time.Millisecond) }

func (n *node) awaitFault(want model.Fault) {
	n.r.t.Helper()
	n.r.eventually("the fault is "+string(want), func() bool { return n.get().Fault == string(want) })
}

func TestARefusedLoginIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, driver, prefix, more string }{
		{"session", "redfish", "redfish", ""}, {"basic", "redfish", "redfish", `,"redfish_auth_type":"basic"`},
		{"idrac", "idrac", "redfish", ""}, {"ilo", "ilo", "ilo", ""}, {"irmc", "irmc", "irmc", ""}, {"ipmi", "ipmi", "ipmi", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, watchful)
			n := r.simulate(bmc.Config{})
			given := model.NewObject(n.sim.DriverInfo())
			info := model.Object(strings.ReplaceAll(strings.TrimSuffix(given.JSON(), "}"), "redfish_", c.prefix+"_") + c.more + "}")
			if c.driver == "ipmi" {
				sim, err := bmc.StartIPMI(bmc.Config{Addr: "127.0.0.1:0", Username: "admin", Password: bmcPassword, Machine: bmc.NewFakeMachine()})
				must(t, err)
				t.Cleanup(func() { _ = sim.Close() })
				n.sim, info = sim, model.NewObject(sim.DriverInfo())
			}
			n.enrol(c.driver, `"driver_info": `+info.JSON()).run("manage", lifecycle.Manageable)
			refusals := func(when string, want int) {
				t.Helper()
				r.eventually("the BMC has refused a login "+when, func() bool { return n.sim.RefusedLogins() >= want })
				letSweepsPass()
				equal(t, "refused logins "+when, n.sim.RefusedLogins(), want)
			}

			n.set("/driver_info/"+c.prefix+"_password", `"stale"`).awaitFault(model.PowerFailure)
			refusals("with a stale password", 1)
			r.restart()
			if err := r.try(t.Context(), http.MethodGet, n.path()+"/management/boot_device", nil, nil); err == nil {
				t.Error("the boot device was read without a login")
			}
			refusals("after a restart", 1)

			r.do(http.MethodDelete, n.path()+"/maintenance", nil, nil)
			refusals("after the end of maintenance", 2)
			n.awaitFault(model.PowerFailure)
			r.do(http.MethodPut, n.path()+"/states/power", model.Object(`{"target":"power on"}`), nil)
			refusals("after a power request", 3)

			n.set("/driver_info/"+c.prefix+"_password", `"`+bmcPassword+`"`).awaitFault("")
			equal(t, "maintenance", n.get().Maintenance, false)
		})
	}
}

func TestNodesOfOneBMCShareARefusal(t *testing.T) {
	t.Parallel()
	r := newRig(t, watchful)
	first := r.manageable("redfish", bmc.Config{})
	second := r.simulate(bmc.Config{})
	second.sim = first.sim
	second.enrol("redfish").run("manage", lifecycle.Manageable)

	first.sim.SetPassword("changed")
	first.awaitFault(model.PowerFailure)
	second.awaitFault(model.PowerFailure)
	letSweepsPass()
	equal(t, "refused logins", first.sim.RefusedLogins(), 1)

	first.sim.SetPassword(bmcPassword)
	r.do(http.MethodDelete, second.path()+"/maintenance", nil, nil)
	first.awaitFault("")
}

func TestARefusalHoldsOnEveryServer(t *testing.T) {
	t.Parallel()
	shared := watchful + "[database]\nconnection = " + storetest.StartPostgres(t).NewDatabase(t) + "\n"
	r := newRig(t, shared)
	n := r.manageable("redfish", bmc.Config{})
	n.sim.SetPassword("changed")
	n.awaitFault(model.PowerFailure)

	dir := t.TempDir()
	key, err := os.ReadFile(filepath.Join(r.dir, "seal.key"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "seal.key"), key, 0o600))
	other := servertest.Start(t, servertest.Options{Dir: dir, Conf: shared + "[DEFAULT]\nhost = other\n"})
	r.server.Stop()
	err = other.Client.Do(t.Context(), http.MethodGet, n.path()+"/management/boot_device", nil, nil)
	contains(t, fmt.Sprint(err), "not tried again")
	letSweepsPass()
	equal(t, "refused logins", n.sim.RefusedLogins(), 1)
}

func TestTheLoginForConfigurationsGoesToNoOtherServer(t *testing.T) {
	t.Parallel()
	var login atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		login.Store(r.Header.Get("Authorization") != "")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	n := newRig(t, "[molds]\nuser = keeper\npassword = mold-secret\n").manageable("idrac", bmc.Config{Vendor: bmc.Dell})
	n.startClean(`management.import_configuration {"import_configuration_location": "` + other.URL + `/a"}`).await(lifecycle.CleanFailed)
	equal(t, "the login was sent", login.Load(), false)
	contains(t, n.get().LastError, "[molds]url")
}
