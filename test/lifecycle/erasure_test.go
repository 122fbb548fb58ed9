package lifecycle

import (
	"net/http"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/attest"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	skippedDisk    = `{"name": "/dev/sdb", "serial": "S-2", "status": "skipped", "reason": "its size is zero"}`
	exemptDisk     = `{"name": "/dev/sdb", "serial": "S-2", "status": "skipped", "reason": "it is listed", "exempt": true}`
	unverifiedDisk = `{"name": "/dev/sdb", "serial": "S-2", "status": "erased", "method": "overwrite"}`
)

func TestANodeIsAvailableOnlyIfNoDataIsLeftOrAnAdminChoseThat(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	const unseen = `{"erase_report": 1, "unseen": ["any disk behind a controller"], "disks": [` + clearedDisk + `]`
	for _, c := range []struct {
		report, skips, failure string
		outcome                attest.Outcome
	}{
		{reportOf(clearedDisk), "", "", attest.Sanitized},
		{`{"/dev/sda": null}`, "", "", attest.Unreported},
		{reportOf(skippedDisk), "", "/dev/sdb (serial S-2): its size is zero", attest.NotSanitized},
		{reportOf(clearedDisk, skippedDisk), "", "/dev/sdb (serial S-2)", attest.Partial},
		{reportOf(clearedDisk, unverifiedDisk), "", "/dev/sdb (serial S-2): The erase was not verified", attest.Partial},
		{reportOf(clearedDisk, exemptDisk), "", "/dev/sdb", attest.Partial},
		{reportOf(clearedDisk, skippedDisk), `[{"serial": "S-3"}]`, "/dev/sdb", attest.Partial},
		{reportOf(clearedDisk, skippedDisk), `[{"serial": "S-2"}]`, "", attest.Partial},
		{reportOf(clearedDisk, exemptDisk), `[{"hctl": "1:0:0:0"}]`, "", attest.Partial},
		{reportOf(`{"name": "/dev/sdc", "status": "ignored"}`), "", "no disk", attest.NotSanitized},
		{reportOf(), "", "lists no disk", attest.Failed},
		{`{"erase_report": 2}`, "", "version 2", attest.Failed},
		{unseen + `}`, "", "any disk behind a controller", attest.Partial},
		{unseen + `, "unseen_accepted": true}`, "", "", attest.Partial},
	} {
		m := w.manageable()
		if c.skips != "" {
			m.set("/properties/skip_block_devices", c.skips)
		}
		m.with(func(s *state) { s.report = c.report })
		if m.ask("provide"); c.failure == "" {
			m.await(lifecycle.Available)
		} else {
			m.fails(lifecycle.CleanFailed, c.failure)
		}
		if got := w.certificates("node=" + m.uuid); len(got) != 1 || got[0].Outcome != c.outcome {
			t.Errorf("%s: want one certificate that is %s, got %+v", c.report, c.outcome, got)
		}
	}
}

func TestACleaningFailsIfTheAgentOffersNoErase(t *testing.T) {
	t.Parallel()
	const turnedOff = `{"interface": "deploy", "step": "erase_devices", "priority": 0}, {"interface": "deploy", "step": "erase_devices_metadata", "priority": 99}`
	for conf, ran := range map[string]string{
		"":                                      "",
		"[deploy]\nerase_devices_priority = 10": bothErases,
		"[deploy]\nerase_devices_priority = 0":  "deploy.erase_devices_metadata",
	} {
		m := newWorld(t, conf).manageable().run("inspect", lifecycle.Manageable)
		m.with(func(s *state) { s.ownSteps = turnedOff })
		if m.ask("provide"); ran == "" {
			m.fails(lifecycle.CleanFailed, "erase_devices", "/dev/sda (serial S-1)")
		} else {
			m.await(lifecycle.Available)
		}
		equal(t, conf, m.ran(), ran)
	}
}

func TestACleaningHasOneCertificateWhateverItsSteps(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	const full, metadata = "deploy.erase_devices", "deploy.erase_devices_metadata"
	for _, c := range []struct {
		steps         []string
		failing, want string
	}{
		{[]string{metadata, full}, "", full}, {[]string{full, metadata}, "", full}, {[]string{full, metadata, full}, "", full},
		{[]string{metadata}, "", metadata}, {[]string{metadata, full}, metadata, metadata}, {[]string{full, metadata}, metadata, full},
	} {
		m := w.manageable()
		m.with(func(s *state) { s.report, s.failing = reportOf(clearedDisk), c.failing })
		end := lifecycle.Manageable
		if c.failing != "" {
			end = lifecycle.CleanFailed
		}
		m.run("clean", end, cleanSteps(c.steps...))
		if got := w.certificates("node=" + m.uuid); len(got) != 1 || "deploy."+got[0].Step != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAReportOfAnotherMachineCertifiesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, c := range []struct{ bmc, operator, failure, confirmedBy string }{
		{bmc: " m-1 ", confirmedBy: "bmc"},
		{bmc: "0123456789"},
		{bmc: "M-2", failure: `"M-1", but this one's is "M-2"`},
		{bmc: "M-2", operator: `"M-1"`, confirmedBy: "operator"},
	} {
		m := w.manageable()
		if c.operator != "" {
			m.set("/properties/machine_serial", c.operator)
		}
		m.with(func(s *state) { s.report, s.serial = reportOf(clearedDisk), c.bmc })
		if m.ask("provide"); c.failure != "" {
			m.fails(lifecycle.CleanFailed, c.failure)
			equal(t, "certificates", len(w.certificates("node="+m.uuid)), 0)
			continue
		}
		m.await(lifecycle.Available)
		got := w.certificates("node=" + m.uuid)[0]
		equal(t, "how it was known", []string{got.Node.SerialConfirmedBy, got.AgentRecognisedBy}, []string{c.confirmedBy, "boot-script"})
	}
}

func TestAReportThatLacksAnInspectedDiskCertifiesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.manageable().run("inspect", lifecycle.Manageable)
	const other = `{"name": "/dev/sda", "serial": "S-9", "status": "erased", "method": "nvme-sanitize-block", "verification": "markers-gone"}`
	m.with(func(s *state) { s.report = reportOf(other) })
	m.ask("provide").fails(lifecycle.CleanFailed, "lacks /dev/sda (serial S-1)")
	equal(t, "certificates", len(w.certificates("node="+m.uuid)), 0)

	// New RAID volumes are other disks, until the next inspection.
	w.expect(http.StatusAccepted, "DELETE", m.path()+"/maintenance", "")
	m.run("manage", lifecycle.Manageable).run("clean", lifecycle.Manageable, cleanSteps("raid.tune")).run("provide", lifecycle.Available)
	m.run("manage", lifecycle.Manageable).run("inspect", lifecycle.Manageable).ask("provide").fails(lifecycle.CleanFailed, "lacks /dev/sda")
}

func TestWhatAMachineBootsCannotChangeWhileItIsCleaned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.expect(http.StatusConflict, "PUT", w.reach(lifecycle.CleanWait).path()+"/management/boot_device", `{"boot_device": "disk"}`, "being cleaned")
}
