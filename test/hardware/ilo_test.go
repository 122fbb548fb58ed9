package hardware

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	iloKeys     = "POST Systems/1/SecureBoot/Actions/SecureBoot.ResetKeys "
	iloDefaults = `POST Systems/1/Bios/Settings {"Attributes":{"BootRetries":3,"Hyperthreading":"Enabled","QuietBoot":true}}`
	iloPassword = "PATCH AccountService/Accounts/2 "
	iloHTTPS    = "POST Managers/1/SecurityService/HttpsCert/Actions/HpeHttpsCert."
)

func TestILOAutomatedCleaning(t *testing.T) {
	t.Parallel()
	r := newRig(t, quickVendors)
	n := r.vendorNode("ilo", bmc.Config{UEFI: true})
	n.sim.SetBIOS("BootRetries", 9)
	n.run("provide", lifecycle.Available).wrote(iloKeys+`{"ResetKeysType":"ResetAllKeysToDefault"}`, iloDefaults)
	equal(t, "keys", n.sim.SecureBoot().Keys, "default")
	equal(t, "pending", n.sim.PendingBIOS()["BootRetries"], 3)

	n.run("manage", lifecycle.Manageable).set("/driver_info/ilo_change_password", `"next-hush-hush"`).run("provide", lifecycle.Available)
	n.wrote(iloPassword+`{"Password":"next-hush-hush"}`, iloKeys+`{"ResetKeysType":"ResetAllKeysToDefault"}`, iloDefaults)
	equal(t, "BIOS after the next start", n.sim.BIOS()["BootRetries"], 3)
	equal(t, "ilo_change_password is left", n.read("").Object("driver_info").Has("ilo_change_password"), false)
	n.conceals("next-hush-hush")

	// A generation without a feature is excused; one that should have it is not.
	old := r.vendorNode("ilo", bmc.Config{Model: "ProLiant DL360p Gen8", Quirks: []bmc.Quirk{bmc.NoBIOS}})
	old.run("provide", lifecycle.Available).wrote()
	contains(t, old.history(), "Gen8 does not support default BIOS settings", "not in UEFI mode")
	r.vendorNode("ilo", bmc.Config{Quirks: []bmc.Quirk{bmc.NoBIOS}}).cleanFails("management.reset_bios_to_default", "does not offer default BIOS settings")
}

func TestILOPriorityOptions(t *testing.T) {
	t.Parallel()
	r := newRig(t, "[ilo]\nclean_priority_reset_bios_to_default=0\nclean_priority_clear_secure_boot_keys=25\nclean_priority_reset_ilo=40\n"+
		"[conductor]\nclean_step_priority_override=management.reset_secure_boot_keys_to_default:0\n")
	n := r.vendorNode("ilo5", bmc.Config{UEFI: true}).run("provide", lifecycle.Available)
	n.wrote(`POST Managers/1/Actions/Manager.Reset {"ResetType":"GracefulRestart"}`, iloKeys+`{"ResetKeysType":"DeleteAllKeys"}`)
	equal(t, "keys and resets", fmt.Sprint(n.sim.SecureBoot().Keys, n.sim.ManagerResets()), "none1")
}

func TestILOSecrets(t *testing.T) {
	t.Parallel()
	const key = "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE"
	n := newRig(t, "[DEFAULT]\ndebug=true\n").vendorNode("ilo", bmc.Config{UEFI: true})
	n.clean(`management.reset_ilo_credential {"ilo_password": "first-hush-hush"}`, `management.activate_license {"ilo_license_key": "`+key+`"}`)
	n.wrote(iloPassword+`{"Password":"first-hush-hush"}`, `POST Managers/1/LicenseService {"LicenseKey":"`+key+`"}`)
	equal(t, "licence", n.sim.HPE().License, key)

	// The BMC quotes what it refuses.
	n.cleanFails(`management.reset_ilo_credential {"change_password": "sh0rty"}`, "too short")
	n.cleanFails(`management.activate_license {"ilo_license_key": "no-such-key"}`, "is not valid")
	n.sim.ClearRequests()

	// A crash between the change and its record must not lock the server out.
	n.crashAt(http.MethodPatch, "/Accounts/2", true, func() { n.startClean(`management.reset_ilo_credential {"ilo_password": "second-hush-hush"}`) })
	n.await(lifecycle.Manageable)
	n.sim.ExpireSessions()
	n.clean("management.clear_secure_boot_keys").wrote(iloPassword+`{"Password":"second-hush-hush"}`, iloKeys+`{"ResetKeysType":"DeleteAllKeys"}`)
	equal(t, "the new password works", n.sim.Accepts("admin", "second-hush-hush"), true)
	for _, secret := range []string{"hush-hush", "sh0rty", "no-such-key", key} {
		n.conceals(secret)
	}
}

func TestILOSecuritySettings(t *testing.T) {
	t.Parallel()
	n := newRig(t, "").vendorNode("ilo5", bmc.Config{UEFI: true, Quirks: []bmc.Quirk{bmc.ETagRequired}})
	n.clean(`management.security_parameters_update {"security_parameters": [{"param": "password_complexity"}, {"param": "require_login_for_ilo_rbsu"},
			{"param": "require_host_authentication", "enable": "True"}, {"param": "ipmi_over_lan", "enable": false, "ignore": true}, {"param": "secure_boot"}]}`,
		`management.update_minimum_password_length {"password_length": 12, "ignore": true}`, "management.update_auth_failure_logging_threshold")
	ignore := func(entry int, on bool) string {
		return fmt.Sprintf(`PATCH Managers/1/SecurityService/SecurityDashboard/SecurityParams/%d {"Ignore":%t}`, entry, on)
	}
	n.wrote(
		`PATCH AccountService {"Oem":{"Hpe":{"EnforcePasswordComplexity":true}}}`, ignore(6, false),
		`PATCH Managers/1 {"Oem":{"Hpe":{"RequiredLoginForiLORBSU":true}}}`, ignore(3, false),
		`PATCH Managers/1 {"Oem":{"Hpe":{"RequireHostAuthentication":true}}}`, ignore(7, false),
		`PATCH Managers/1/NetworkProtocol {"IPMI":{"ProtocolEnabled":false}}`, ignore(1, true),
		`PATCH Systems/1/SecureBoot {"SecureBootEnable":true}`, ignore(5, false),
		`PATCH AccountService {"Oem":{"Hpe":{"MinPasswordLength":12}}}`, ignore(2, true),
		`PATCH AccountService {"Oem":{"Hpe":{"AuthFailureLoggingThreshold":1}}}`, ignore(4, false))
	equal(t, "ignored", n.sim.HPE().Ignored, []string{"IPMI/DCMI Over LAN", "Minimum Password Length"})
	equal(t, "switches", n.sim.HPE().Switches, "map[AuthFailureLoggingThreshold:1 EnforcePasswordComplexity:true IPMI:false "+
		"MinPasswordLength:12 RequireHostAuthentication:true RequiredLoginForiLORBSU:true]")
}

func TestILOCertificates(t *testing.T) {
	t.Parallel()
	folder, conf := allowedFolder(t)
	own, ownDER := certificateIn(t, folder, 1)
	r := newRig(t, conf+"[DEFAULT]\nwebserver_verify_ca="+own)
	n := r.vendorNode("ilo5", bmc.Config{UEFI: true})

	// The second request must not be taken for the first, which shows for a while.
	for _, name := range []string{"old.example", "new.example"} {
		subject := `{"City":"Oslo","CommonName":"` + name + `"}`
		n.clean(`management.create_csr {"csr_params": ` + subject + `}`).wrote(iloHTTPS + "GenerateCSR " + subject)
		text, err := os.ReadFile(filepath.Join(r.dir, "ilo", n.uuid, n.uuid+".csr"))
		must(t, err)
		block, _ := pem.Decode(text)
		request, err := x509.ParseCertificateRequest(block.Bytes)
		must(t, err)
		equal(t, "subject", request.Subject.CommonName, name)
	}

	signed, der := certificateIn(t, folder, 0xf86b)
	want := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	n.clean(`management.add_https_certificate {"cert_file": "` + signed + `"}`).wrote(fmt.Sprintf(`%sImportCertificate {"Certificate":%q}`, iloHTTPS, want))
	equal(t, "certificate and restarts", fmt.Sprint(n.sim.HPE().Certificate, n.sim.ManagerResets()), want+"1")

	outside, _ := certificateIn(t, t.TempDir(), 3)
	must(t, os.Symlink(outside, filepath.Join(folder, "link.pem")))
	for _, location := range []string{outside, "file://" + folder + "/link.pem", folder + "/../" + filepath.Base(filepath.Dir(outside)) + "/3.pem", folder} {
		n.cleanFails(`management.add_https_certificate {"cert_file": "`+location+`"}`, "cert_file", "file_url_allowed_paths").wrote()
	}

	const removal = `PUT Systems/1/Bios/Oem/Hpe/TlsConfig/Settings {"DeleteCertificates":[{"FingerPrint":%q}]}`
	spared, named, other := n.sim.TrustAuthority(ownDER), n.sim.TrustAuthority(der), n.sim.TrustAuthority([]byte("a tenant's"))
	n.clean(`management.clear_ca_certificates {"certificate_files": ["` + signed + `"]}`).wrote(fmt.Sprintf(removal, named))
	n.clean(`management.clear_ca_certificates {"certificate_files": []}`).wrote(fmt.Sprintf(removal, other))
	equal(t, "authorities", n.sim.HPE().Authorities, []string{spared})
	r.vendorNode("ilo5", bmc.Config{}).cleanFails(`management.clear_ca_certificates {"certificate_files": []}`, "uefi").wrote()
}

func TestILOBIOS(t *testing.T) {
	t.Parallel()
	const (
		apply = `bios.apply_configuration {"settings": [{"name": "BootRetries", "value": "7"}, {"name": "Hyperthreading", "value": "Disabled"}]}`
		patch = `PATCH Systems/1/Bios/Settings {"Attributes":{"BootRetries":7,"Hyperthreading":"Disabled"}}`
	)
	r := newRig(t, "")
	n := r.vendorNode("ilo", bmc.Config{UEFI: true})
	n.sim.HoldTasks()
	n.crashAt(http.MethodPatch, "/Bios/Settings", true, func() { n.startClean(apply) }).awaitWait("the firmware to apply")
	r.restart()
	n.sim.ReleaseTasks()
	n.await(lifecycle.Manageable)
	n.wrote(patch)
	equal(t, "boots", n.machine.Boots(), []string{"pxe"})
	equal(t, "stored", n.cached("bios")["BootRetries"], 7)

	n.clean("bios.factory_reset").wrote(iloDefaults)
	equal(t, "stored", n.cached("bios")["Hyperthreading"], "Enabled")

	n.cleanFails(`bios.apply_configuration {"settings": [{"name": "BootRetrys", "value": 1}]}`, "BootRetries").wrote()
	n.sim.FailTasks("Locked by a password.")
	n.cleanFails(apply, "Locked by a password.").wrote(patch)
	n.sim.FailTasks("")

	n.deploy(steps(lifecycle.DeployWork, apply))
	equal(t, "in a deploy", len(n.sim.Sent(http.MethodPatch, "/Bios/Settings")), 1)
	equal(t, "in force", n.sim.BIOS()["BootRetries"], 7)
}

func TestILOResetAttachesMediaAgain(t *testing.T) {
	t.Parallel()
	folder, conf := allowedFolder(t)
	must(t, os.WriteFile(filepath.Join(folder, "agent.iso"), []byte("an ISO"), 0o600))
	n := newRig(t, conf).vendorNode("ilo", bmc.Config{UEFI: true, RestartRequests: 20}, `"boot_interface": "ilo-virtual-media"`)
	n.set("/driver_info/deploy_iso", `"file://`+folder+`/agent.iso"`)
	n.machine.steps = `{"interface": "deploy", "step": "look_around", "priority": 0}`
	n.loseReply(http.MethodPost, "Manager.Reset")
	n.clean("management.reset_ilo", "deploy.look_around")
	equal(t, "resets", n.sim.ManagerResets(), 1)
	equal(t, "inserts", len(n.sim.Sent(http.MethodPost, "InsertMedia")), 2)
	equal(t, "boots", n.machine.Boots(), "[cdrom cdrom]")
}
