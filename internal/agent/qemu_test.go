//go:build qemu

package agent

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

const (
	guestAPI = "https://10.0.2.100:6385"
	guestMAC = "52:54:00:12:34:56"
)

// guest is a 512 MiB machine that can reach nothing but its mock server. Its
// kernel is locked down, as under Secure Boot.
type guest struct {
	*mockServer
	dir, ssh string
	args     []string
}

func freeAddress(t *testing.T) string {
	return fmt.Sprint("127.0.0.1:", porttest.Free(t))
}

func newGuest(t *testing.T) *guest {
	g := &guest{mockServer: newMockServer(t), dir: t.TempDir(), ssh: freeAddress(t)}
	g.dial = freeAddress(t)
	return g
}

// addDisk attaches a disk that is full of the secret.
func (g *guest) addDisk(id string, mib int, device string) string {
	path := disktest.Used(g.t, mib*disk.MiB)
	g.args = append(g.args, "-drive", "if=none,format=raw,cache=unsafe,id="+id+",file="+path, "-device", device+",drive="+id+",serial="+id)
	return path
}

func (g *guest) boot(r ramdisk.Result, nic, params string) {
	cmd := exec.Command("qemu-system-x86_64", append([]string{
		"-nodefaults", "-display", "none", "-accel", "tcg", "-M", "q35", "-m", "512", "-no-reboot",
		"-serial", "file:" + filepath.Join(g.dir, "console"), "-kernel", r.Kernel, "-initrd", r.Initramfs,
		"-append", "console=ttyS0 quiet panic=-1 lockdown=integrity ipa-api-url=" + guestAPI + " ingot-api-fingerprint=" + g.fingerprint() + " " + params,
		"-device", nic + ",netdev=n,romfile=,mac=" + guestMAC, "-netdev",
		fmt.Sprintf("user,id=n,restrict=on,hostfwd=tcp:%s-:9999,hostfwd=tcp:%s-:22,guestfwd=tcp:10.0.2.100:6385-cmd:busybox nc 127.0.0.1 %d",
			g.dial, g.ssh, g.Listener.Addr().(*net.TCPAddr).Port),
	}, g.args...)...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(g.t, cmd.Start())
	started, exited := time.Now(), make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	g.gone = exited
	g.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
		g.t.Logf("console:\n%s", g.console())
	})
	g.connect()
	g.t.Logf("first heartbeat after %v", time.Since(started).Round(100*time.Millisecond))
}

func (g *guest) console() string { return string(disktest.Read(g.t, filepath.Join(g.dir, "console"))) }

func (g *guest) awaitConsole(text string, times int) {
	g.t.Helper()
	for deadline := time.Now().Add(patience); strings.Count(g.console(), text) < times; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			g.t.Fatalf("the console never showed %q", text)
		}
	}
}

func TestRamdisk(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "ingot-agent")
	disktest.Run(t, "", "go", "build", "-o", program, "github.com/ingot-metal/ingot/cmd/ingot-agent")
	r, err := ramdisk.Build(t.Context(), ramdisk.Options{AgentPath: program, OutDir: dir, KernelDeb: os.Getenv("INGOT_TEST_KERNEL_DEB")})
	must(t, err)
	t.Logf("Linux %s, %d bytes", r.KernelVersion, r.Size)
	t.Run("deploy", func(t *testing.T) { deployStory(t, r) })
	t.Run("rescue", func(t *testing.T) { rescueStory(t, r) })
}

func deployStory(t *testing.T, r ramdisk.Result) {
	g := newGuest(t)
	g.args = []string{"-device", "virtio-scsi-pci", "-device", "qemu-xhci", "-device", "ipmi-bmc-sim,id=bmc", "-device", "isa-ipmi-kcs,bmc=bmc",
		"-rtc", "base=2011-01-01", "-smbios", "type=1,manufacturer=Acme,serial=SN1"}
	disks := []string{
		g.addDisk("SATA", 128, "ide-hd,bus=ide.0,wwn=0x5000c50000000001,model=A model with a long name"),
		g.addDisk("NVME", 32, "nvme,logical_block_size=4096,physical_block_size=4096"),
		g.addDisk("VIRTIO", 16, "virtio-blk-pci"), g.addDisk("SCSI", 16, "scsi-hd"), g.addDisk("USB", 8, "usb-storage"),
	}
	g.boot(r, "e1000e", "ipa-inspection-collectors=default,logs BOOTIF=01-52-54-00-12-34-56")

	data := receive(g.mockServer, "inspection", g.inspections)
	inv := data.Inventory
	t.Logf("inventory: %s", toJSON(t, inv))
	if data.Error != "" || len(data.Logs) == 0 || len(inv.Disks) != len(disks) || inv.Memory.PhysicalMB != 512 || inv.CPU.Count != 1 ||
		inv.SystemVendor.SerialNumber != "SN1" || inv.Boot != (proto.Boot{CurrentBootMode: "bios", PXEInterface: "01-52-54-00-12-34-56"}) ||
		len(inv.Interfaces) != 1 || inv.Interfaces[0].IPv4Address != "10.0.2.15" || g.agent.CallbackURL != "https://10.0.2.15:9999" {
		t.Errorf("wrong inspection: error %q, callback %s", data.Error, g.agent.CallbackURL)
	}

	raw := filepath.Join(g.dir, "image.raw")
	content := make([]byte, 40*disk.MiB)
	copy(content[20*disk.MiB:], "the tenant's system")
	must(t, os.WriteFile(raw, content, 0o600))
	disktest.Run(t, "", "sgdisk", "-n1:2048:+36M", raw)
	disktest.Run(t, "", "qemu-img", "convert", "-c", "-O", "qcow2", raw, raw+".qcow2")
	hinted := proto.Node{Properties: []byte(`{"root_device": {"wwn": "0x5000c50000000001", "serial": "SATA", "model": "A model with a long name"}}`)}
	for _, image := range []string{raw + ".qcow2", raw} {
		succeeded(t, g.step(proto.Deploy, "write_image", g.offer(guestAPI, disktest.Read(t, image)), hinted))
		if !bytes.Equal(disktest.Read(t, disks[0])[disk.MiB:39*disk.MiB], content[disk.MiB:39*disk.MiB]) {
			t.Errorf("the disk does not hold %s", image)
		}
	}

	succeeded(t, g.step(proto.Clean, "erase_devices_metadata", nil, proto.Node{}))
	result := succeeded(t, g.step(proto.Clean, "erase_devices", nil, proto.Node{}))
	if strings.Count(result, `"method":"overwrite"`) != 4 || !strings.Contains(result, `"method":"nvme-format-user-data"`) {
		t.Errorf("wrong methods: %s", result)
	}
	for _, path := range disks {
		if !disk.IsZero(disktest.Read(t, path)) {
			t.Errorf("%s still holds data", path)
		}
	}

	succeeded(t, g.command(proto.CommandSync, nil))
	succeeded(t, g.command(proto.CommandLockdown, nil))
	g.awaitConsole("the agent has stopped for good", 1)
	if !strings.Contains(g.console(), "locked down") || !strings.Contains(g.console(), "kernel_lockdown=integrity") || strings.Contains(g.console(), testToken) || strings.Contains(g.console(), "hush") {
		t.Error("the console lacks the lockdown, or shows a secret")
	}
}

func rescueStory(t *testing.T, r ramdisk.Result) {
	g := newGuest(t)
	g.args = []string{
		"-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.fd",
		"-drive", "if=pflash,format=raw,snapshot=on,file=/usr/share/OVMF/OVMF_VARS_4M.fd",
	}
	files := t.TempDir()
	must(t, os.WriteFile(filepath.Join(files, "note"), []byte("rescued"), 0o600))
	disktest.Run(t, "", "mkfs.ext4", "-qF", "-d", files, g.addDisk("ROOT", 16, "virtio-blk-pci"))
	g.boot(r, "virtio-net-pci", "")
	if logs := succeeded(t, g.command(proto.CommandCollectLogs, nil)); len(logs) < 4096 {
		t.Errorf("the logs are too short to hold the kernel's: %s", logs)
	}
	succeeded(t, g.command(proto.CommandFinalizeRescue, proto.RescueParams{Password: "open sesame"}))

	shell := func(script string) (string, error) {
		client, err := ssh.Dial("tcp", g.ssh, &ssh.ClientConfig{User: "rescue", Auth: []ssh.AuthMethod{ssh.Password("open sesame")}, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
		must(t, err)
		defer client.Close()
		session, err := client.NewSession()
		must(t, err)
		must(t, session.RequestPty("vt100", 24, 80, nil))
		out, err := session.Output(script)
		return string(out), err
	}
	out, err := shell("id -u; tty; mount /dev/vda /mnt && cat /mnt/note; grep -o xfs /proc/filesystems; ls -d /sys/firmware/efi; grep MemAvail /proc/meminfo")
	t.Log(out)
	for _, want := range []string{"0\r\n/dev/pts/", "rescued", "xfs", "/sys/firmware/efi"} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("the shell's output lacks %q: %v", want, err)
		}
	}

	_, _ = shell("ip link set eth0 down; sleep 3; ip link set eth0 up")
	g.awaitConsole("renewal=true", 1)

	// The supervisor restarts a dead agent, which must come back as SSH alone.
	_, _ = shell("kill -9 $PPID")
	g.awaitConsole("rescue is ready", 2)
	if out, err := shell("netstat -ltn"); err != nil || !strings.Contains(out, ":22 ") || strings.Contains(out, ":9999") {
		t.Errorf("wrong listeners after a restart: %v\n%s", err, out)
	}
}
