package hardware

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestAPasswordInsideAWordOfTheBMCs(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, password := range []string{"Complete", "Running", "Critical", "JCP001", "e"} {
		n := r.manageable("idrac", bmc.Config{Vendor: bmc.Dell, UEFI: true, Password: password})
		n.clean(biosSetting("BootRetries", "5"), updateOf("bios-2"))
		equal(t, "the setting and the version", []string{n.cached("bios")["BootRetries"], n.cached("firmware")["bios"]}, "[5 2]")
		n.sim.FailTasks("No.")
		n.startClean(updateOf("bios-3")).await(lifecycle.CleanFailed)
	}
}

func TestAnAbortEndsTheWaitForATaskThatShowsNoProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	n := r.manageable("redfish", bmc.Config{UEFI: true})
	state := regexp.MustCompile(`"TaskState": ?"\w+"`)
	n.sim.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		genuine := httptest.NewRecorder()
		next.ServeHTTP(genuine, req)
		maps.Copy(w.Header(), genuine.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(genuine.Code)
		_, _ = w.Write(state.ReplaceAll(genuine.Body.Bytes(), []byte(`"TaskState": "Dormant"`)))
	})
	n.sim.HoldTasks()
	n.startClean(updateOf("bmc-2")).awaitWait("its task is in the state Dormant")
	r.eventually("the abort is taken", func() bool {
		return r.try(t.Context(), http.MethodPut, n.path()+"/states/provision", map[string]string{"target": "abort"}, nil) == nil
	})
	contains(t, n.await(lifecycle.CleanFailed).LastError, "aborted by request")
	equal(t, "power commands", n.powerCommands(), "[on]")
}

func TestTheHistoryKeepsWhyALoginWasRefused(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("redfish", bmc.Config{})
	n.sim.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, `{"error": {"message": "The account is locked."}}`, http.StatusUnauthorized)
	})
	err := n.r.try(t.Context(), http.MethodGet, n.path()+"/management/boot_device", nil, nil)
	contains(t, fmt.Sprint(err), "The account is locked.")
	contains(t, n.read("/history").JSON(), "The account is locked.")
}
