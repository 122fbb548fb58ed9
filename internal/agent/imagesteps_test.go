package agent

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/agent/raid"
)

func TestIronicsDeployConversation(t *testing.T) {
	t.Parallel()
	m, path := newMockServer(t), disktest.Used(t, 8*disk.MiB)
	start(t, m, testAgent(t, m, "--allow-destroy", path))
	image := disktest.Image([]byte("system"))
	copy(image[disk.BootCodeSize:], "\xcd\xab")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); r.Host != "images.invalid" || user+":"+password != "me:hush" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write(image)
	}))
	defer proxy.Close()

	if got := succeeded(t, m.command(proto.CommandPartitionUUIDs, struct{}{})); got != "{}" {
		t.Errorf("before any image: %s", got)
	}
	args := map[string]any{"configdrive": nil, "image_info": map[string]any{
		"id": "image", "urls": []string{"http://images.invalid/image"}, "disk_format": nil, "container_format": nil, "stream_raw_images": true,
		"checksum": m.offer(m.URL, image).Image.Checksum, "proxies": map[string]string{"http": proxy.URL},
		"image_server_auth_strategy": "http_basic", "image_server_user": "me", "image_server_password": "hush",
	}}
	succeeded(t, m.step(proto.Deploy, "write_image", args, proto.Node{}))
	if got := succeeded(t, m.command(proto.CommandPartitionUUIDs, struct{}{})); got != `{"root uuid":"0x0000abcd"}` || !bytes.HasPrefix(disktest.Read(t, path), image) {
		t.Errorf("the image is not written, or the UUIDs are %s", got)
	}
	succeeded(t, m.command(proto.CommandSync, struct{}{}))
}

func raidNode(config, properties string) proto.Node {
	return proto.Node{TargetRAIDConfig: []byte(config), RAIDConfig: []byte(config), Properties: []byte(properties)}
}

const mirrorConfig = `{"logical_disks":[{"controller":"software","raid_level":"1","size_gb":"MAX","volume_name":"system"}]}`

func TestRAIDSteps(t *testing.T) {
	t.Parallel()
	m, paths := newMockServer(t), []string{disktest.Blank(t, 48*disk.MiB), disktest.Blank(t, 48*disk.MiB)}
	start(t, m, testAgent(t, m, "--allow-destroy", paths[0], "--allow-destroy", paths[1]))
	node := raidNode(mirrorConfig, `{"capabilities": "boot_mode:bios"}`)
	arrays := func() []raid.Array {
		found, err := raid.Scan(paths)
		must(t, err)
		return found
	}
	wantFailure(t, m.step(proto.Clean, proto.StepCreateRAID, nil, proto.Node{}), "no target_raid_config")
	wantFailure(t, m.step(proto.Clean, proto.StepCreateRAID, map[string]bool{"create_nonroot_volumes": false}, node), "leave nothing")
	if got := succeeded(t, m.step(proto.Clean, proto.StepCreateRAID, nil, node)); !strings.Contains(got, `"clean_result":`+mirrorConfig) {
		t.Errorf("got %s", got)
	}

	before := arrays()
	disktest.Poke(t, paths[0], 4*disk.MiB, []byte(disktest.Secret))
	succeeded(t, m.step(proto.Clean, proto.StepEraseMetadata, nil, node))
	if after := arrays(); len(after) != 1 || len(after[0].Members) != 2 || after[0].UUID == before[0].UUID || bytes.Contains(disktest.Read(t, paths[0]), []byte(disktest.Secret)) {
		t.Errorf("cleaning left %+v of %+v, or left data outside the array", after, before)
	}

	halfSkipped := raidNode(mirrorConfig, fmt.Sprintf(`{"skip_block_devices": [{"name": %q}]}`, paths[1]))
	wantFailure(t, m.step(proto.Clean, proto.StepDeleteRAID, nil, halfSkipped), "which is skipped")
	succeeded(t, m.step(proto.Deploy, proto.StepApplyRAID, map[string]any{"raid_config": node.RAIDConfig}, node))
	if succeeded(t, m.step(proto.Clean, proto.StepDeleteRAID, nil, node)); len(arrays()) > 0 {
		t.Errorf("left %+v", arrays())
	}
	wantFailure(t, m.step(proto.Deploy, "write_image", m.offer(m.URL, []byte("image")), node), "run the step create_configuration")
}

func TestChoosePlace(t *testing.T) {
	var disks []hardware.Disk
	var guard disk.Guard
	for _, serial := range []string{"a", "b", "c"} {
		var d hardware.Disk
		d.Name, d.Size, d.Serial, d.Serials = disktest.Blank(t, 5<<30), 5<<30, serial, []string{serial + "2"}
		disks, guard.Named = append(disks, d), append(guard.Named, d.Name)
	}
	disks[0].Arrays = []string{"system"}
	volumes, err := proto.SoftwareVolumes([]byte(mirrorConfig))
	must(t, err)
	must(t, raid.Create(t.Context(), guard, volumes, disks[:2], raid.Firmware{}))
	notRoot := []proto.Volume{volumes[0]}
	notRoot[0].Root = new(false)
	for _, c := range []struct {
		volumes          []proto.Volume
		properties, want string
	}{
		{volumes, ``, "the array system"},
		{volumes, `"root_device": {"serial": "c2"}`, disks[2].Name},
		{volumes, `"root_device": {"serial": "a"}`, "a member of the array system; name the array as /dev/md0"},
		{volumes, `"root_device": {"serial": "d"}`, "no root disk matches"},
		{notRoot, ``, disks[2].Name},
		{nil, ``, disks[0].Name},
		{nil, `"skip_block_devices": [{"volume_name": "system"}]`, disks[1].Name},
	} {
		policy, err := hardware.RootPolicy(proto.Node{Properties: []byte("{" + c.properties + "}")})
		must(t, err)
		if got, err := choosePlace(policy, c.volumes, disks); err == nil && got.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, %v; want %s", c.properties, got, err, c.want)
		}
	}
}

func TestBadNVRAMPatterns(t *testing.T) {
	for _, args := range []string{`{"match_patterns": "HD"}`, `{"match_patterns": ["("]}`} {
		_, err := new(Agent).cleanNVRAM(t.Context(), stepCall{args: []byte(args)})
		disktest.WantError(t, err, "match_patterns")
	}
}

// lateHost shows its last disk only from the second look on.
type lateHost struct {
	host
	looks int
}

func (h *lateHost) disks(ctx context.Context) ([]hardware.Disk, error) {
	disks, err := h.host.disks(ctx)
	h.looks++
	return disks[:min(h.looks, len(disks))], err
}

func TestTheHintedDiskIsWaitedFor(t *testing.T) {
	t.Parallel()
	early, late := disktest.Blank(t, 5<<30), disktest.Blank(t, 5<<30)
	a := testAgent(t, newMockServer(t), "--allow-destroy", early, "--allow-destroy", late, "--root-wait=600")
	a.host = &lateHost{host: a.host}
	synctest.Test(t, func(t *testing.T) {
		a.started = time.Now()
		if got, err := a.rootPlace(t.Context(), proto.Node{Properties: fmt.Appendf(nil, `{"root_device": {"name": %q}}`, late)}); got.disk != late {
			t.Errorf("got %v, %v", got, err)
		}
		_, err := a.rootPlace(t.Context(), proto.Node{Properties: []byte(`{"root_device": {"serial": "never"}}`)})
		if disktest.WantError(t, err, "no root disk matches"); time.Since(a.started) != 10*time.Minute {
			t.Errorf("gave up after %v", time.Since(a.started))
		}
	})
}
