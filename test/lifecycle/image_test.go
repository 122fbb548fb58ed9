package lifecycle

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestTheBootLoaderIsInstalledWhereItIsNeeded(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "[deploy]\ndefault_boot_mode = bios").available()
	m.run("active", lifecycle.Active)
	equal(t, "a whole-disk image under a BIOS", m.did("agent install"), "[]")

	m.set("/instance_info/image_type", `"partition"`).refuses(http.StatusBadRequest, order("rebuild"), "root_gb")
	m.set("/instance_info/root_gb", `"2"`).with(func(s *state) { s.failing = proto.CommandInstallBootloader })
	release := m.stall("deploy.write_image")
	m.ask("rebuild").awaitStep("deploy.write_image")
	var sent string
	m.with(func(s *state) { sent = string(s.agent.lastStep.Step.Args) })
	contains(t, sent, `"image_type":"partition"`, `"root_mb":2048`, `"swap_mb":0`, `"ephemeral_mb":0`, `"preserve_ephemeral":false`, `"deploy_boot_mode":"bios"`)
	release()
	m.fails(lifecycle.DeployFailed, "prepare_instance_boot", "the image has no loader")
}

func TestALocalImageMustBeAnAllowedFile(t *testing.T) {
	t.Parallel()
	allowed, secret := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(secret, nil, 0o600))
	must(t, os.Symlink(secret, filepath.Join(allowed, "link")))
	m := newWorld(t, "[conductor]\nfile_url_allowed_paths = "+allowed).available()
	for path, cause := range map[string]string{
		secret: "file_url_allowed_paths", allowed + "/link": "file_url_allowed_paths", allowed + "/..": "file_url_allowed_paths", allowed + "/none": "does not exist",
	} {
		m.set("/instance_info/image_source", strconv.Quote("file://"+path)).refuses(http.StatusBadRequest, order("active"), cause)
	}
}

func TestTheAgentsRAIDStepsNeedItsRAIDInterface(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable()
	m.with(func(s *state) { s.extraSteps = `{"interface": "raid", "step": "delete_configuration", "priority": 50}` })
	m.run("provide", lifecycle.Available)
	equal(t, "steps", m.ran(), "deploy.erase_devices_metadata deploy.erase_devices")
}
