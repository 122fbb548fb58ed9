package hardware

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// askForSecureBoot patches a node as Metal3 does for the boot mode UEFISecureBoot.
func (n *node) askForSecureBoot() *node {
	return n.set("/properties/capabilities", `"boot_mode:uefi,secure_boot:true"`).set("/instance_info/capabilities", `{"secure_boot": "true"}`)
}

func (n *node) secureBoot() string {
	return fmt.Sprint("BMC ", n.sim.SecureBoot().Enabled, ", node ", n.read("").Text("secure_boot"))
}

func TestSecureBootLastsAsLongAsTheInstance(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, config := range []bmc.Config{{}, {StageBootSettings: true}, {SecureBoot: true}} {
		config.UEFI = true
		before := fmt.Sprint("BMC ", config.SecureBoot, ", node ", config.SecureBoot)
		n := r.manageable("redfish", config).readyToDeploy().askForSecureBoot().run("active", lifecycle.Active)
		equal(t, "with the instance", n.secureBoot(), "BMC true, node true")
		n.run("rebuild", lifecycle.Active).run("deleted", lifecycle.Available)
		equal(t, "after it", n.secureBoot(), before)
	}
}

func TestSecureBootIsRestoredAfterACrashWhileItWasTurnedOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	n := r.manageable("redfish", bmc.Config{UEFI: true}, uncleaned).readyToDeploy().askForSecureBoot()
	n.sim.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/SecureBoot") {
			r.kill()
		}
		next.ServeHTTP(w, request)
	})
	n.ask("active")
	r.eventually("it is on", func() bool { return n.sim.SecureBoot().Enabled })
	n.sim.Intercept(nil)
	r.restart()
	n.await(lifecycle.Active)
	n.run("deleted", lifecycle.Available)
	equal(t, "in the end", n.secureBoot(), "BMC false, node false")
}

func TestADeployThatCannotHaveSecureBootIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	n := r.manageable("redfish", bmc.Config{UEFI: true}, uncleaned).readyToDeploy().askForSecureBoot()
	contains(t, n.set("/properties/capabilities", `"boot_mode:bios"`).refusal("active"), "needs the boot mode uefi")
	contains(t, n.askForSecureBoot().set("/management_interface", `"noop"`).refusal("active"), "cannot turn on Secure Boot")
}
