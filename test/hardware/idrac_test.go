package hardware

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	clearJobs  = `POST Managers/1/Oem/Dell/DellJobService/Actions/DellJobService.DeleteJobQueue {"JobID":"JID_CLEARALL"}`
	resetIDRAC = `POST Managers/1/Oem/Dell/DelliDRACCardService/Actions/DelliDRACCardService.iDRACReset {"Force":"Graceful"}`
	dellRAID   = "POST Systems/1/Oem/Dell/DellRaidService/Actions/DellRaidService."
)

func TestIDRACUpkeep(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").manageable("idrac", bmc.Config{Vendor: bmc.Dell}).wrote()
	n.clean("management.clear_job_queue").wrote(clearJobs)
	n.clean("management.reset_idrac")
	// It says NotReady twice, and must then say Ready twice.
	equal(t, "questions about readiness", len(n.sim.Sent(http.MethodPost, "GetRemoteServicesAPIStatus")), 4)
	n.wrote(resetIDRAC)
	n.ask("clean", steps(lifecycle.CleanWork, "management.known_good_state"), noRamdisk).await(lifecycle.Manageable)
	n.wrote(resetIDRAC, clearJobs)
	n.crashAt(http.MethodPost, "iDRACReset", true, func() { n.startClean("management.reset_idrac") }).await(lifecycle.Manageable)
	equal(t, "resets and boots", []any{n.sim.ManagerResets(), n.machine.Boots()}, "[3 []]")

	n.sim.SetQuirk(bmc.NoDellServices, true)
	n.cleanFails("management.clear_job_queue", "does not offer DellJobService.DeleteJobQueue")
	n.cleanFails("management.reset_idrac", "does not offer DelliDRACCardService.iDRACReset")
}

func TestIDRACUpkeepWhileVerifying(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[conductor]\nverify_step_priority_override = management.known_good_state:5\n")
	r.manageable("idrac", bmc.Config{Vendor: bmc.Dell}).wrote(resetIDRAC, clearJobs)
	old := r.manageable("idrac", bmc.Config{Vendor: bmc.Dell, Quirks: []bmc.Quirk{bmc.NoDellServices}}).wrote()
	contains(t, old.history(), "Skipped, since the BMC does not offer DelliDRACCardService", "DellJobService")
}

func TestIDRACRAID(t *testing.T) {
	t.Parallel()
	perc := controllerOf("RAID.1", bmc.Either, mirrorOn("d2", "d3"))
	perc.Model, perc.Mode, perc.Foreign = "PERC H740P", "EnhancedHBA", true
	perc.Drives[0].NonRAID, perc.Drives[1].NonRAID = true, true
	boss := controllerOf("AHCI.1", bmc.AtReset)
	boss.Model = "BOSS-S1"
	n := newRig(t, "").manageable("idrac", bmc.Config{Vendor: bmc.Dell, Controllers: []bmc.Controller{perc, boss}, Quirks: []bmc.Quirk{bmc.RealTimeNotReady}})

	n.setTargetRAID(`{"raid_level": "1", "size_gb": 500, "controller": "RAID.1"}`)
	n.ask("clean", steps(lifecycle.CleanWork, "raid.create_configuration"), noRamdisk).await(lifecycle.Manageable)
	equal(t, "questions about readiness", len(n.sim.Sent(http.MethodPost, "GetRemoteServicesAPIStatus")), 3)
	// The drives have lost 512 MiB each.
	n.wrote(dellRAID+`ConvertToRAID {"PDArray":["d0","d1"]}`, postVolume("RAID.1", "Immediate", fmt.Sprint(499<<30), `"RAIDType":"RAID1"`, "d0", "d1"))
	equal(t, "raid_config and boots", []any{n.shownVolumes(), len(n.machine.Boots())}, "[[RAID.1 1 500 RAID.1 1 499] 1]")

	volumes, clearForeign := n.sim.Volumes(), dellRAID+`ClearForeignConfig {"TargetFQDD":"RAID.1"}`
	n.clean("raid.delete_configuration").wrote(
		"DELETE Systems/1/Storage/RAID.1/Volumes/"+volumes[1].ID, "DELETE Systems/1/Storage/RAID.1/Volumes/"+volumes[0].ID, clearForeign,
		`PATCH Systems/1/Storage/RAID.1/Controllers/RAID.1/Settings {"@Redfish.SettingsApplyTime":{"ApplyTime":"OnReset"},`+
			`"Oem":{"Dell":{"DellStorageController":{"ControllerMode":"RAID"}}}}`,
	)
	now := n.sim.Controllers()[0]
	equal(t, "the controller", []any{now.Mode, now.Foreign, now.Volumes, n.shownVolumes()}, "[RAID false [] []]")
	n.clean("raid.delete_configuration").wrote(clearForeign)
}

func TestIDRACInspection(t *testing.T) {
	t.Parallel()
	const booting = "02:00:00:00:00:02"
	n := newRig(t, "").manageable("idrac", bmc.Config{Vendor: bmc.Dell, UEFI: true, MACs: []string{"02:00:00:00:00:01", booting}})
	n.sim.Edit("/redfish/v1/Systems/1", func(system map[string]any) { system["SKU"] = "TAG1234" })
	n.sim.SetBIOS("PxeDev2EnDis", "Enabled")
	n.sim.SetBIOS("PxeDev2Interface", "3")
	contains(t, n.inspectWith("idrac-redfish").read("/inventory").JSON(), `"serial_number":"TAG1234"`)
	equal(t, "ports", n.macs(), []string{booting})
}

// moldStore is a web server that keeps what is PUT, for the user "keeper".
func moldStore(t *testing.T) (url string, files *sync.Map) {
	files = &sync.Map{}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		text, found := files.Load(r.URL.Path)
		switch user, password, _ := r.BasicAuth(); {
		case user != "keeper" || password != "mold-secret":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodPut:
			files.Store(r.URL.Path, string(body))
		case !found:
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprint(w, text)
		}
	}))
	t.Cleanup(store.Close)
	return store.URL, files
}

func TestIDRACConfigurations(t *testing.T) {
	t.Parallel()
	url, files := moldStore(t)
	n := newRig(t, "[molds]\nurl = "+url+"\nuser = keeper\npassword = mold-secret\n").manageable("idrac", bmc.Config{Vendor: bmc.Dell, UEFI: true})
	from := func(name string) string { return fmt.Sprintf(`"import_configuration_location": "%s/%s"`, url, name) }
	to := func(name string) string { return fmt.Sprintf(`"export_configuration_location": "%s/%s"`, url, name) }
	stored := func(name string) string {
		text, _ := files.Load("/" + name)
		return strings.Join(strings.Fields(fmt.Sprint(text)), "")
	}
	const (
		action = "POST Managers/1/Actions/Oem/EID_674_Manager."
		export = action + `ExportSystemConfiguration {"ExportFormat":"JSON","ExportUse":"Clone",` +
			`"IncludeInExport":"IncludeReadOnly,IncludePasswordHashValues","ShareParameters":{"Target":["ALL"]}}`
		data = `{"SystemConfiguration":{"Components":[{"FQDD":"BIOS.Setup.1-1","Attributes":[{"Name":"Hyperthreading","Value":"Disabled"}]}]}}`
	)
	imported := action + fmt.Sprintf(`ImportSystemConfiguration {"ImportBuffer":%q,"ShareParameters":{"Target":["ALL"]},"ShutdownType":"NoReboot"}`, data)

	n.clean("management.export_configuration {" + to("first") + "}").wrote(export)
	contains(t, stored("first"), `{"oem":{"interface":"idrac-redfish","data":{"SystemConfiguration"`, "iDRAC.Embedded.1")
	if strings.Contains(stored("first"), "IPv4Static") {
		t.Errorf("the iDRAC's address was exported: %s", stored("first"))
	}
	files.Store("/wanted", "\ufeff"+`{"oem": {"interface": "idrac-redfish", "data": `+data+"}}\r\n")
	n.clean("management.import_export_configuration {"+from("wanted")+","+to("second")+"}").wrote(imported, export)
	equal(t, "imports and boots", []any{n.sim.DellImports(), n.machine.Boots()}, "[["+data+"] [pxe]]")
	contains(t, stored("second"), "SystemConfiguration")

	step := "management.import_configuration {" + from("wanted") + "}"
	n.crashAt(http.MethodPost, "ImportSystemConfiguration", true, func() { n.startClean(step) }).await(lifecycle.Manageable)
	n.wrote(imported)

	files.Store("/other", `{"oem": {"interface": "ilo", "data": {"a": 1}}}`)
	n.cleanFails("management.import_configuration {"+from("other")+"}", "must be JSON of the form").wrote()
	n.cleanFails("management.import_configuration {"+from("none")+"}", "status 404").wrote()
	n.sim.SetQuirk(bmc.TaskEndsWithErrors, true)
	n.cleanFails(step, "completed with errors")
	n.cleanFails("management.export_configuration {"+to("third")+"}", "completed with errors")
	equal(t, "a failed export", stored("third"), "<nil>")
}
