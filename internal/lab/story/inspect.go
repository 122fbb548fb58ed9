package story

import (
	"context"
	"fmt"
	"net/http"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Inspect compares what inspection finds with how the machine was made.
func (n *Node) Inspect(ctx context.Context) error {
	node, err := n.Do(ctx, client.ProvisionRequest{Target: lifecycle.Inspect}, lifecycle.Manageable)
	if err != nil {
		return err
	}
	var reply struct{ Inventory proto.Inventory }
	if err := n.api.Do(ctx, http.MethodGet, client.NodePath(n.Name)+"/inventory", nil, &reply); err != nil {
		return err
	}
	found := reply.Inventory
	if len(found.Disks) != 1 || len(found.Interfaces) != 1 {
		return fmt.Errorf("the inventory has %d disks and %d interfaces, not one of each", len(found.Disks), len(found.Interfaces))
	}
	memory, err := node.Properties.Int("memory_mb", 0)
	if err != nil {
		return err
	}
	for _, fact := range []struct {
		name      string
		got, want any
	}{
		{"the disk's size", found.Disks[0].Size, n.Disk.Size},
		{"the MAC address", found.Interfaces[0].MACAddress, n.MAC()},
		{"the boot mode", found.Boot.CurrentBootMode, string(n.Firmware)},
		{"the serial number", found.SystemVendor.SerialNumber, n.Name},
		{"the property cpu_arch", node.Properties.Text("cpu_arch"), "x86_64"},
		{"the property memory_mb", memory, lab.MemoryMiB},
	} {
		if fact.got != fact.want {
			return fmt.Errorf("%s is %#v, not %#v", fact.name, fact.got, fact.want)
		}
	}
	n.report(fmt.Sprintf("ok: inspected; %d MiB of memory, %s of %d MiB", memory, found.Disks[0].Name, n.Disk.Size>>20))
	return nil
}
