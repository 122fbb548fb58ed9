//go:build guest

package erasure

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/attest"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// addDrive adds an NVMe drive from the next boot on, with a namespace for each of detached.
func (b *bench) addDrive(t *testing.T, serial string, slot int, detached ...bool) {
	b.Devices = append(b.Devices,
		"-device", fmt.Sprintf("nvme-subsys,id=%[1]s-subsystem,nqn=%[1]s", serial),
		"-device", fmt.Sprintf("nvme,id=%[1]s,serial=%[1]s,subsys=%[1]s-subsystem,addr=%#x", serial, slot))
	for i, isDetached := range detached {
		name := fmt.Sprint(serial, "-", i+1)
		b.files[name] = b.save(t, name+".raw", make([]byte, diskSize))
		b.Devices = append(b.Devices,
			"-drive", "if=none,format=raw,cache=unsafe,file.locking=off,id="+name+",file="+b.files[name],
			"-device", fmt.Sprintf("nvme-ns,bus=%s,drive=%s,nsid=%d,detached=%v", serial, name, i+1, isDetached))
	}
}

func TestDetachedNamespaces(t *testing.T) {
	b := newBench(t)
	b.addDrive(t, "HALF", 0x10, false, true)
	b.addDrive(t, "DARK", 0x11, true)
	b.addDrive(t, "BARE", 0x12)
	b.plant(t)
	c, _ := b.clean(t, "erase_devices", lifecycle.CleanFailed)
	for name := range b.files {
		if left := remaining(b.read(t, name)); left != 0 {
			t.Errorf("the namespace %s holds %d bytes of the pattern", name, left)
		}
	}
	statuses := map[string]string{}
	for _, d := range c.Disks {
		statuses[d.Serial] += d.Status + " "
	}
	if c.Outcome != attest.Failed || statuses["HALF"] != "erased erased " || statuses["DARK"] != "erased " || statuses["BARE"] != "failed " {
		t.Errorf("the outcome is %s, with %q", c.Outcome, statuses)
	}
	node, err := b.api.GetNode(t.Context(), b.Name)
	must(t, err)
	if !strings.Contains(node.LastError, `"BARE"`) {
		t.Errorf("the error does not name the drive: %s", node.LastError)
	}
}
