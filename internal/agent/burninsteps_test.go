package agent

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

func unpackLogs(t *testing.T, tarball []byte) map[string]string {
	zip, err := gzip.NewReader(bytes.NewReader(tarball))
	must(t, err)
	files, archive := map[string]string{}, tar.NewReader(zip)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		data, err := io.ReadAll(archive)
		must(t, err)
		files[header.Name] = string(data)
	}
	return files
}

func TestBurnInSteps(t *testing.T) {
	t.Parallel()
	m, tested, skipped := newMockServer(t), disktest.Used(t, 2*disk.MiB), disktest.Used(t, disk.MiB)
	before := disktest.Read(t, skipped)
	a := testAgent(t, m, "--allow-destroy", tested, "--allow-destroy", skipped)
	writeFile(t, a.machine.Root+"/proc/meminfo", "MemAvailable: 204800 kB\n")
	start(t, m, a)
	node := proto.Node{
		Properties: []byte(`{"skip_block_devices": [{"name": "` + skipped + `"}]}`),
		DriverInfo: []byte(`{"agent_burnin_fio_disk_loops": "3", "agent_burnin_fio_disk_outputfile": "/var/log/disk.json",
			"agent_burnin_vm_vm-bytes": "2M", "agent_burnin_vm_vm": 1, "agent_burnin_vm_timeout": 999}`),
	}
	result := succeeded(t, m.step(proto.Clean, "burnin_disk", nil, node))
	tarball, err := a.logTarball()
	must(t, err)
	const want = `"loops":3,"verified_bytes":6291456}]`
	if !strings.Contains(result, want) || !strings.Contains(unpackLogs(t, tarball)["burn-in/disk.json"], want) || !bytes.Equal(disktest.Read(t, skipped), before) {
		t.Errorf("got %s, or the result is not in the logs, or the skipped disk changed", result)
	}
	if result := succeeded(t, m.step(proto.Service, "burnin_memory", members{"timeout": 1}, node)); !strings.Contains(result, `"bytes":2097152`) {
		t.Errorf("got %s", result)
	}
	for _, c := range []struct {
		step string
		info members
		want string
	}{
		{"burnin_disk", members{"agent_burnin_fio_disk_smart_test": true}, "smart_test is not supported"},
		{"burnin_disk", members{"agent_burnin_fio_disk_loops": 1.5}, "loops must be a whole number"},
		{"burnin_memory", members{"agent_burnin_vm_vm-bytes": "1g"}, "135 MiB that can be spared"},
		{"burnin_memory", members{"agent_burnin_vm_vm-bytes": "101%"}, "must be like"},
		{"burnin_network", members{"agent_burnin_fio_network_pairing_backend_url": "zookeeper://z"}, "coordination service is not supported"},
		{"burnin_network", members{"agent_burnin_fio_network_config": members{"role": "judge", "partner": "p"}}, "writer or reader"},
		{"burnin_gpu", members{"agent_burnin_gpu_install_dir": t.TempDir()}, "add gpu-burn"},
		{"burnin_gpu", members{"agent_burnin_gpu_memory": "-d"}, "memory must be"},
		{"erase_pstore", nil, "not running in Ingot's ramdisk"},
	} {
		wantFailure(t, m.step(proto.Clean, c.step, nil, proto.Node{DriverInfo: toJSON(t, c.info)}), c.want)
	}
	wantFailure(t, m.step(proto.Service, "burnin_disk", nil, node), "unknown service step")

	m = newMockServer(t)
	start(t, m, testAgent(t, m))
	wantFailure(t, m.step(proto.Clean, "burnin_disk", nil, proto.Node{}), "--allow-destroy")
}

func TestAShareOfMemoryLeavesAReserve(t *testing.T) {
	for text, want := range map[string]int64{"50%": 512 << 20, "100%": 956 << 20, "64K": 64 << 10, "4096": 4096} {
		if got, err := memoryAmount(text, 1<<30); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}
