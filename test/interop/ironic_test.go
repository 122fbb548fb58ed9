//go:build interop

package interop

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const ironicConf = `[api]
host_ip = %[1]s
ramdisk_heartbeat_timeout = 20
[service_catalog]
endpoint_override = http://%[1]s:6385
[deploy]
http_url = http://%[1]s:8081
fast_track = false
[pxe]
tftp_server = %[1]s
kernel_append_params = ` + quickKernel + `
[inspector]
hooks = $default_hooks,memory
[conductor]
sync_power_state_interval = 0
`

// asRelease29 asks for the newest API version that the real Ironic has.
type asRelease29 struct{ http.Transport }

func (t *asRelease29) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Del("OpenStack-API-Version")
	r.Header.Set("X-OpenStack-Ironic-API-Version", "1.96")
	return t.Transport.RoundTrip(r)
}

// startIronic puts the real Ironic, with a web server and dnsmasq, in the place
// of the lab's Ingot.
func (b *bench) startIronic(t *testing.T) {
	t.Helper()
	must(t, b.lab.Server.Close())
	network, dir := b.lab.Network, filepath.Join(b.dir, "ironic")
	address, extra := network.Address.String(), filepath.Join(b.dir, "extra.conf")
	must(t, os.WriteFile(extra, fmt.Appendf(nil, ironicConf, address), 0o644))
	ironic := exec.Command("../../scripts/peers/ironic", "6385", dir)
	ironic.Env = append(os.Environ(), "IRONIC_EXTRA_CONF="+extra)
	b.start(t, "ironic", ironic)

	listener, err := net.Listen("tcp", address+":8081")
	must(t, err)
	web := &http.Server{Handler: http.FileServer(http.Dir(filepath.Join(dir, "http"))), ReadHeaderTimeout: time.Minute}
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() { _ = web.Close() })

	b.start(t, "dnsmasq", exec.Command("/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping",
		"--interface="+network.Bridge, "--except-interface=lo", "--bind-interfaces", "--dhcp-leasefile="+filepath.Join(b.dir, "leases"),
		"--dhcp-range="+strings.Replace(network.DHCPRange(), "-", ",", 1), "--enable-tftp", "--tftp-root=/usr/lib/ipxe",
		"--dhcp-userclass=set:ipxe,iPXE", "--dhcp-boot=tag:!ipxe,snponly.efi", "--dhcp-boot=tag:ipxe,http://"+address+":8081/boot.ipxe"))

	api := client.New("http://" + address + ":6385")
	api.HTTP.Transport = &asRelease29{http.Transport{DisableKeepAlives: true}}
	b.lab.Server.Client = api
	b.Node = story.NewNode(b.lab, b.Host, func(line string) { t.Log(line) })
	ctx, cancel := story.Limit(t.Context())
	defer cancel()
	must(t, lab.Until(ctx, func() (bool, error) {
		var reply struct{ Drivers []struct{} }
		return api.Do(ctx, http.MethodGet, "/v1/drivers", nil, &reply) == nil && len(reply.Drivers) > 0, nil
	}))
}

func TestTheRealIronicDrivesIngotsAgent(t *testing.T) {
	t.Parallel()
	b := newBench(t, testDir(t), lab.UEFIHost())
	b.startIronic(t)
	ctx, spec := t.Context(), b.Spec()
	for key, name := range map[string]string{"deploy_kernel": "ingot.kernel", "deploy_ramdisk": "ingot.initramfs"} {
		file, err := b.lab.Images.Add(filepath.Join(b.lab.Assets.Dir, name))
		must(t, err)
		spec.DriverInfo = spec.DriverInfo.With(key, file.URL)
	}
	// Debian's Ironic 29 makes a patched node its own parent, and then cannot power it on.
	spec.DriverInfo = spec.DriverInfo.With("has_dedicated_power_supply", true)
	spec.BootInterface, spec.DeployInterface, spec.InspectInterface = "ipxe", "direct", "agent"
	spec.Properties = spec.Properties.With("root_device", map[string]string{"serial": b.rootSerial()})
	must(t, b.Enrol(ctx, spec))
	must(t, b.Manage(ctx))
	must(t, b.Inspect(ctx))
	must(t, b.Provide(ctx))
	must(t, b.Deploy(ctx))
	must(t, b.Undeploy(ctx, lifecycle.Available))
}
