package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/boot/media/signedtest"
	"github.com/ingot-metal/ingot/internal/model/config"
)

func TestALoaderThatFirmwareWouldRefuse(t *testing.T) {
	for want, c := range map[string]struct {
		file    string
		content []byte
		setting string
	}{
		"ok: the usual keys":                       {},
		"warning: ingot.shim: it is not signed":    {file: "ingot.shim", content: signedtest.Program(t)},
		"warning: ingot.shim: it is signed under":  {file: "ingot.shim", content: signedtest.Program(t, signedtest.Debian)},
		"warning: ingot.grub: it is not a UEFI":    {file: "ingot.grub"},
		"warning: ingot.kernel: it is not signed":  {file: "ingot.kernel", content: signedtest.Program(t)},
		"warning: signed_loaders is off":           {setting: "OS_NETBOOT__SIGNED_LOADERS=false"},
		"warning: names by URL":                    {setting: "OS_CONDUCTOR__DEPLOY_KERNEL=http://images.test/kernel"},
		"warning: [pxe]kernel_append_params needs": {setting: "OS_PXE__KERNEL_APPEND_PARAMS=a='b' c"},
	} {
		dir := signedtest.RamdiskDir(t)
		if c.file != "" {
			must(t, os.WriteFile(filepath.Join(dir, c.file), c.content, 0o600))
		}
		settings, _, err := config.Load(nil, []string{"OS_NETBOOT__BOOT_ADDRESS=192.0.2.1", "OS_NETBOOT__RAMDISK_DIR=" + dir, c.setting})
		must(t, err)
		expect(t, checkBootFiles(settings), "Secure Boot: "+want)
	}
}
