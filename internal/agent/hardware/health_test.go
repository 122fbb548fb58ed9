package hardware

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestRAIDAndSensorRecords(t *testing.T) {
	m := Machine{Root: t.TempDir()}
	for name, content := range map[string]string{
		"class/scsi_host/host0/proc_name": "ahci", "class/scsi_host/host1/proc_name": "smartpqi", "class/scsi_host/host1/firmware_version": "5.61",
		"block/md0/md/level": "raid1", "block/md0/md/degraded": "1",
		"class/hwmon/hwmon0/name": "acpitz", "class/hwmon/hwmon0/temp1_label": "case", "class/hwmon/hwmon0/temp1_input": "1",
		"class/hwmon/hwmon1/name": "coretemp", "class/hwmon/hwmon1/temp2_label": "Core 0", "class/hwmon/hwmon1/temp2_input": "41000",
	} {
		path := m.path("sys", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content+"\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var r Records
	m.raidRecords(&r)
	m.sensorRecords(&r)
	const want = "[[raid host1 driver smartpqi] [raid host1 firmware 5.61] [raid md0 level raid1] [raid md0 degraded 1] [cpu physical_0 Core_0/temperature 41000]]"
	if got := fmt.Sprint(r); got != want {
		t.Errorf("got %s", got)
	}
}
