package hardware

import (
	"os"
	"path/filepath"
	"testing"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
)

func TestRAIDVolumesAreToldFromDrives(t *testing.T) {
	for _, c := range []struct {
		driver, channel, level, model string
		want                          bool
	}{
		{driver: "megaraid_sas", channel: "2", want: true}, {driver: "megaraid_sas", channel: "0"},
		{driver: "smartpqi", channel: "1", level: "RAID-1(1+0)", want: true}, {driver: "hpsa", channel: "0", level: "N/A"},
		{driver: "mpt3sas", channel: "1", want: true}, {driver: "mpt3sas", channel: "0"},
		{driver: "ahci", channel: "0", model: "DELLBOSS VD", want: true}, {driver: "virtio_scsi", channel: "2"},
	} {
		m := Machine{Root: t.TempDir()}
		host := m.path("sys/devices/pci0000:00/0000:00:01.0/host0")
		scsi := filepath.Join(host, "target0", "0:"+c.channel+":0:0")
		dir := filepath.Join(scsi, "block/sda")
		for path, content := range map[string]string{
			host + "/scsi_host/host0/proc_name": c.driver, scsi + "/raid_level": c.level, scsi + "/model": c.model, dir + "/size": "8",
		} {
			dt.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			dt.Must(t, os.WriteFile(path, []byte(content+"\n"), 0o600))
		}
		dt.Must(t, os.Symlink(scsi, dir+"/device"))
		if got := m.describe(dir).RAIDVolume; got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
