package lifecycle

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/openstack/openstacktest"
	"github.com/ingot-metal/ingot/internal/store"
)

type cloudState = openstacktest.State

// newCloudWorld puts every machine on networks that a simulated Neutron switches.
func newCloudWorld(t *testing.T, conf string) *world {
	t.Helper()
	settings := "[DEFAULT]\ndefault_network_interface = neutron\n[netboot]\nboot_address = 127.0.0.1\ntftp_port = 0\nhttp_port = 0\nagent_port = 0\nipxe_dir = " +
		loaders(t) + "\n[neutron]\n"
	for _, network := range model.AgentNetworks() {
		settings += network.Setting() + " = " + string(network) + "\n"
	}
	cloud := openstacktest.New()
	w := newWorldIn(t, cloud, settings+conf)
	cloud.With(func(s *cloudState) { s.Changed, s.PageSize = w.rewire, 1 })
	return w
}

func loaders(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "snponly.efi"), []byte("iPXE"), 0o600))
	return dir
}

// serveCloud gives each life a way of its own to the cloud, which closes when it dies.
func (w *world) serveCloud(l *life) (conf string) {
	if w.cloud == nil {
		return ""
	}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		serve := func() error {
			w.cloud.ServeHTTP(recorder, r)
			return nil
		}
		if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/auth/") {
			_ = serve()
		} else if l.call("Neutron's "+r.Method, serve) != nil {
			panic(http.ErrAbortHandler)
		}
		rw.Header().Set("X-Subject-Token", recorder.Header().Get("X-Subject-Token"))
		rw.WriteHeader(recorder.Code)
		_, _ = rw.Write(recorder.Body.Bytes())
	}))
	w.t.Cleanup(server.Close)
	return "\n" + openstacktest.Login("neutron", server.URL) + openstacktest.Login("glance", server.URL)
}

// rewire shows each machine where Neutron has put it.
func (w *world) rewire(cloud *cloudState) {
	w.machines.Range(func(_, found any) bool {
		m := found.(*machine)
		m.with(func(s *state) { s.networks = cloud.Networks(m.uuid) })
		return true
	})
}

// checkNetworks notes each time that a system meets a network that it must not.
func (s *state) checkNetworks() {
	onTenants := slices.Contains(s.networks, "tenant")
	tenants := s.running == "disk" || s.running == "network instance"
	if len(s.networks) > 1 || (tenants && len(s.networks) > 0 && !onTenants) || (s.running == "agent" && onTenants) {
		if breach := fmt.Sprint(s.running, " on ", s.networks); !slices.Contains(s.breaches, breach) {
			s.breaches = append(s.breaches, breach)
		}
	}
}

func (m *machine) attach() *machine {
	m.w.t.Helper()
	m.w.cloud.With(func(s *cloudState) { m.vif = s.Port("tenant", "web") })
	m.w.expect(http.StatusNoContent, "POST", m.path()+"/vifs", fmt.Sprintf(`{"id": %q}`, m.vif))
	return m
}

// isOn checks the machine's networks, and that it has met no wrong one so far.
func (m *machine) isOn(networks, when string) {
	m.w.t.Helper()
	s, attached := m.look(), m.w.try("GET", m.path()+"/vifs", "").body
	equal(m.w.t, "networks "+when, s.networks, networks)
	equal(m.w.t, "breaches "+when, s.breaches, "[]")
	m.w.cloud.With(func(cloud *cloudState) {
		for id, port := range cloud.Ports {
			if port["mac_address"] == m.mac && !strings.Contains(attached, id) {
				m.w.t.Errorf("%s, Neutron still has %v", when, port)
			}
		}
	})
}

func TestEachOperationHasItsNetwork(t *testing.T) {
	t.Parallel()
	m := newCloudWorld(t, "[deploy]\nfast_track = true").manageable()
	m.run("inspect", lifecycle.Manageable).run("provide", lifecycle.Available).set("/instance_info", imageInfo).isOn("[]", "when available")
	m.refuses(http.StatusBadRequest, order("active"), "has no VIF")
	m.attach().run("active", lifecycle.Active).isOn("[tenant]", "when active")
	m.run("service", lifecycle.Active, serviceSteps("deploy.check")).isOn("[tenant]", "after a service")
	m.run("rescue", lifecycle.Rescue, `"rescue_password": "open"`).isOn("[tenant]", "in a rescue")
	m.run("unrescue", lifecycle.Active).run("rebuild", lifecycle.Active).isOn("[tenant]", "after a rebuild")
	m.run("deleted", lifecycle.Available).isOn("[]", "after an undeploy")
	var joined []string
	for _, e := range m.history() {
		if rest, ok := strings.CutPrefix(e.Event, "Joined the "); ok {
			joined = append(joined, strings.TrimSuffix(rest, " network"))
		}
	}
	equal(t, "history", joined, "[inspection cleaning provisioning tenant servicing tenant rescuing tenant provisioning tenant cleaning]")
	m.w.expect(http.StatusOK, "GET", m.path()+"/vifs", "", `{"vifs":[]}`)
}

func TestACrashAtEveryChangeInNeutron(t *testing.T) {
	t.Parallel()
	for name, networks := range map[string]string{"clean": "[]", "deploy": "[tenant]", "service": "[tenant]", "tear-down": "[]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, c := newCloudWorld(t, ""), crashCases[name]
			run := func(point string) (passed []string) {
				m := c.from(w)
				m.forget()
				passed, crashed, n := c.runUntil(m, point)
				c.check(t, m, n, "after a crash at "+point)
				equal(t, "a crash at "+point, crashed || !strings.Contains(point, "Neutron"), true)
				equal(t, "the state after a crash at "+point, n.ProvisionState, c.end)
				m.isOn(networks, "after a crash at "+point)
				w.machines.Delete(m.uuid)
				return passed
			}
			points := slices.DeleteFunc(run("nowhere"), func(p string) bool {
				return !strings.Contains(p, "Neutron") && !strings.Contains(p, "network)") && !strings.Contains(p, "tenant's ports")
			})
			if len(points) < 8 {
				t.Errorf("only %q", points)
			}
			for _, point := range points {
				run(point)
			}
		})
	}
}

func TestAFailureLeavesNoPort(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "")
	for _, c := range []struct {
		from           func(*world, ...string) *machine
		step, verb, of string
		end            lifecycle.State
	}{
		{(*world).manageable, "deploy.erase_devices", "provide", `"runbook": null`, lifecycle.CleanFailed},
		{(*world).available, "deploy.write_image", "active", `"runbook": null`, lifecycle.DeployFailed},
		{(*world).active, "deploy.check", "service", serviceSteps("deploy.check"), lifecycle.ServiceFailed},
	} {
		m := c.from(w)
		m.with(func(s *state) { s.failing = c.step })
		m.run(c.verb, c.end, c.of).isOn("[]", "after "+c.step+" failed")

		m = c.from(w)
		m.forget()
		m.stall(c.step)
		m.ask(c.verb, c.of).awaitStep(c.step)
		w.expect(http.StatusBadRequest, "POST", m.path()+"/vifs", `{"id": "0b7c1b9e-8f6a-4d0c-9a43-6f1f2f7c5a10"}`, "cannot be attached while")
		m.run("abort", c.end).isOn("[]", "after "+c.step+" was aborted")
		if c.end == lifecycle.ServiceFailed {
			m.run("abort", lifecycle.Active).isOn("[tenant]", "after the service was given up")
		}
	}
}

func TestNoStepStartsTheInstanceOnTheAgentsNetwork(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "")
	m := w.available()
	m.ask("active", deploySteps(at(35, "power.power_on"))).fails(lifecycle.DeployFailed, "still on the provisioning network")
	m.isOn("[]", "after an early start")
	for _, off := range []string{"deploy.switch_to_tenant_network", "deploy.tear_down_agent"} {
		w.available().run("active", lifecycle.Active, deploySteps(at(0, off))).isOn("[tenant]", "without "+off)
	}
	w.available().run("active", lifecycle.Active, deploySteps(at(0, "deploy.switch_to_tenant_network"), at(0, "deploy.boot_instance"))).isOn("[]", "with no start")
}

func TestAnOperationWaitsForNeutron(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "")
	m := w.manageable()
	waits := func(what string) {
		w.eventually("it waits for "+what, func() bool { return strings.Contains(m.why().WaitingFor, what) })
	}
	w.cloud.With(func(s *cloudState) { s.Down, s.Slow = []string{"ports"}, true })
	m.ask("provide")
	waits("Neutron answered 503")
	w.cloud.With(func(s *cloudState) { s.Down = nil })
	waits("Neutron to activate")
	equal(t, "power commands", m.did("power"), "[]")
	w.cloud.With(func(s *cloudState) { s.Slow = false })
	m.await(lifecycle.Available)

	m.set("/instance_info", imageInfo).attach().run("active", lifecycle.Active)
	w.cloud.With(func(s *cloudState) { s.Down = []string{"ports"} })
	w.reconfigure("[ingot]\ncloud_wait = 0.05\nport_sweep_interval = 0.02")
	w.expect(http.StatusServiceUnavailable, "DELETE", m.path()+"/vifs/"+m.vif, "", "Neutron")
	m.ask("deleted").fails(lifecycle.Error, "Neutron answered 503")
	equal(t, "power", m.look().on, false)

	var late, others string
	w.cloud.With(func(s *cloudState) {
		// A request that was given up on is carried out after all.
		late, others = s.Port("cleaning", ""), s.Port("cleaning", "")
		for id, name := range map[string]string{late: w.life.server.Load().Services.Flows.Fabric.Mark, others: "ingot-of-another-database"} {
			s.Ports[id]["name"], s.Ports[id]["device_owner"], s.Ports[id]["device_id"] = name, "baremetal:none", m.uuid
		}
		s.Down = nil
	})
	w.eventually("the sweep has been", func() (done bool) {
		w.cloud.With(func(s *cloudState) { done = s.Ports[late] == nil && len(s.Networks(m.uuid)) == 0 })
		return done
	})
	w.reconfigure("[ingot]\ncloud_wait = 60")
	m.run("deleted", lifecycle.Available).isOn("[]", "in the end")
	w.cloud.With(func(s *cloudState) { equal(t, "ports that are not Ingot's", len(s.Ports), 2) })
}

func TestANeverOffMachineOnNeutron(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "")
	m, parent := w.manageable(neverOff), w.manageable()
	w.enrol(`"parent_node": "` + parent.uuid + `"`)
	for m, why := range map[*machine]string{m: "has disable_power_off", parent: "feeds other nodes"} {
		w.expect(http.StatusOK, "GET", m.path()+"/validate", "", why, "allow_disabling_power_off")
		m.ask("provide").fails(lifecycle.CleanFailed, why)
		m.isOn("[]", "after the refusal")
	}
	w.manageable(neverOff, `"network_interface": "flat"`).run("provide", lifecycle.Available)

	w.reconfigure("[neutron]\nallow_disabling_power_off = true")
	m.run("manage", lifecycle.Manageable).run("provide", lifecycle.Available).isOn("[]", "after a cleaning")
	// The manual lists these: what ran before is on the agent's network until the reset.
	m.set("/instance_info", imageInfo).attach().run("active", lifecycle.Active).run("service", lifecycle.Active, serviceSteps("deploy.check")).run("deleted", lifecycle.Available)
	equal(t, "breaches", m.look().breaches, "[disk on [provisioning] disk on [servicing] disk on [cleaning]]")
	m.gotNoPowerOff()
}

func TestAVIFPinsItsPort(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "")
	m := w.active()
	var list struct{ Ports []struct{ UUID string } }
	w.expect(http.StatusOK, "GET", m.path()+"/ports", "").into(t, &list)
	port := "/v1/ports/" + list.Ports[0].UUID
	w.expect(http.StatusAccepted, "PUT", m.path()+"/maintenance", "")
	w.expect(http.StatusConflict, "DELETE", port, "", "Detach it first")
	w.expect(http.StatusConflict, "PATCH", port, setting("/address", `"02:00:00:00:00:09"`), "Detach it first")
	w.expect(http.StatusConflict, "PATCH", m.path(), setting("/network_interface", `"noop"`), "while it has VIFs")
	w.expect(http.StatusNoContent, "DELETE", m.path()+"/vifs/"+m.vif, "")
	m.isOn("[]", "after a detach")
	m.attach().isOn("[tenant]", "after an attach")
}

func TestImagesFromGlance(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "")
	m := w.available()
	use := func(edit func(s *cloudState, id string)) (id string) {
		w.cloud.With(func(s *cloudState) {
			id = s.Image([]byte("an image"))
			edit(s, id)
		})
		m.set("/instance_info/image_source", `"`+id+`"`)
		return id
	}
	for cause, fields := range map[string]openstacktest.Record{
		"InvalidImage": {"disk_format": "vmdk"}, "not active": {"status": "deactivated"}, "no hash": {"os_hash_value": nil},
		"allow_md5_checksum": {"os_hash_value": nil, "checksum": sha256[:32]}, "root_gb": {"img_type": "partition"}, "can be checked": {"os_hash_algo": "sha3_256"},
	} {
		use(func(s *cloudState, id string) {
			for key, value := range fields {
				s.Images[id][key] = value
			}
		})
		m.refuses(http.StatusBadRequest, order("active"), cause)
	}

	use(func(s *cloudState, id string) { s.Data[id] = []byte("an imagE") })
	m.ask("active").fails(lifecycle.DeployFailed, "but it lists")
	equal(t, "the disk", m.look().disk, erased)

	use(func(*cloudState, string) {})
	m.with(func(s *state) { s.noBoot = true })
	m.ask("active").await(lifecycle.DeployWait)
	id := use(func(s *cloudState, id string) { s.Images[id]["kernel_id"] = id })
	m.with(func(s *state) { s.noBoot = false })
	m.fails(lifecycle.DeployFailed, "has changed since")

	release := m.set("/instance_info/root_gb", "1").stall("deploy.write_image")
	m.ask("active").awaitStep("deploy.write_image")
	var sent, hash string
	m.with(func(s *state) { sent = string(s.agent.lastStep.Step.Args) })
	w.cloud.With(func(s *cloudState) { hash = fmt.Sprint(s.Images[id]["os_hash_value"]) })
	contains(t, sent, `"os_hash_value":"`+hash, `"image_type":"partition"`, `"disk_format":"raw"`, "/files/"+m.uuid)
	equal(t, "a token or the stale checksum goes to the agent", strings.Contains(sent, "token-") || strings.Contains(sent, sha256), false)
	release()
	m.await(lifecycle.Active)
}

func TestARamdiskInstanceFromGlance(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "")
	m := w.available(`"deploy_interface": "ramdisk"`)
	var kernel, ramdisk string
	w.cloud.With(func(s *cloudState) { kernel, ramdisk = s.Image([]byte("a kernel")), s.Image([]byte("a ramdisk")) })
	m.set("/instance_info", fmt.Sprintf(`{"kernel": %q, "ramdisk": "glance://0b7c1b9e-8f6a-4d0c-9a43-6f1f2f7c5a10"}`, kernel))
	m.refuses(http.StatusBadRequest, order("active"), "instance_info.ramdisk")
	m.set("/instance_info/ramdisk", `"glance://`+ramdisk+`"`)
	boots := func(when string) {
		t.Helper()
		m.awaitRunning("network instance")
		m.isOn("[tenant]", when)
		w.cloud.With(func(s *cloudState) { contains(t, model.NewObject(s.Ports[m.vif]).JSON(), "snponly.efi") })
	}
	m.run("active", lifecycle.Active)
	boots("after the deploy")
	path, err := w.life.server.Load().Services.Flows.Resolve(t.Context(), kernel)
	must(t, err)
	served, err := os.ReadFile(path)
	must(t, err)
	equal(t, "the kernel", string(served), "a kernel")
	m.run("service", lifecycle.Active, serviceSteps("deploy.check"))
	boots("after a service")
}

func TestARestoreCutsNoTenantOff(t *testing.T) {
	t.Parallel()
	w := newCloudWorld(t, "[ingot]\nport_sweep_interval = 0.02")
	m, data := w.available(), store.Options{Dir: w.dir}
	release := m.stall("deploy.write_image")
	m.ask("active").awaitStep("deploy.write_image")
	var backup bytes.Buffer
	_, err := store.Backup(t.Context(), data, &backup)
	must(t, err)
	release()
	m.await(lifecycle.Active)

	w.crashAnd(func() {
		files, _ := filepath.Glob(filepath.Join(w.dir, "ingot.db*"))
		for _, file := range files {
			must(t, os.Remove(file))
		}
		_, err := store.Restore(t.Context(), data, bytes.NewReader(backup.Bytes()), store.Halt)
		must(t, err)
	})
	m.fails(lifecycle.DeployFailed, "restored from a backup")
	must(t, w.life.server.Load().Services.Flows.Fabric.Sweep(t.Context(), ""))
	m.isOn("[tenant]", "after the restore")
	equal(t, "the machine runs", m.look().running, "disk")
}
