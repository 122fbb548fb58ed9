package probe

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	sim "github.com/ingot-metal/ingot/internal/lab/bmc"
)

const (
	password = "hush hush 7"
	mac      = "52:54:00:ab:cd:ef"
)

func simulate(t *testing.T, config sim.Config) *sim.Server {
	t.Helper()
	config.Addr, config.Username, config.Password, config.Machine = "127.0.0.1:0", "admin", password, sim.NewFakeMachine()
	server, err := sim.StartRedfish(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func execute(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	root.PersistentFlags().StringP("output", "o", "table", "")
	root.AddCommand(Command())
	var out bytes.Buffer
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetArgs(append([]string{"bmc", "probe"}, args...))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func probe(t *testing.T, server *sim.Server, args ...string) string {
	t.Helper()
	// The password is given as Windows saves a file.
	out, err := execute(t, "\ufeff"+password+"\r\n", append(args, server.Addr(), "--username", "admin", "--password-file", "-", "--verify-ca", "false")...)
	if err != nil || strings.Contains(out, password) {
		t.Fatalf("%v in: %s", err, out)
	}
	if writes := server.Writes(); len(writes) > 0 || server.Logins() > 0 {
		t.Fatalf("the probe left %d logins and wrote %v", server.Logins(), writes)
	}
	return out
}

func features(t *testing.T, out string) map[string]string {
	t.Helper()
	var r report
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatal(err)
	}
	found := map[string]string{"driver": r.Node.Driver}
	for _, f := range r.Features {
		switch {
		case f.Supported == nil:
			t.Errorf("%s is unknown: %s", f.Name, f.Detail)
		case *f.Supported:
			found[f.Name] = "yes " + f.Detail
		}
	}
	delete(found, "clock")
	return found
}

func TestProbeSaysWhatToEnrol(t *testing.T) {
	server := simulate(t, sim.Config{Vendor: sim.Dell, UEFI: true, MACs: []string{mac}, Model: "R\x1b[2J750"})
	out := probe(t, server)
	for _, want := range []string{
		"Dell", "R [2J750", "CPUs: 32, memory: 64 GiB, disks: 6, NICs: 1", "RAID.1 (d0, d1, d2, d3, d4, d5)", "CD drives: 2",
		"ingot node create --driver idrac", "redfish_system_id=/redfish/v1/Systems/1", "redfish_password=PASSWORD", "--mac " + mac,
		"idrac-redfish-virtual-media", "certificate was not checked",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("%q is missing from:\n%s", want, out)
		}
	}
	plain := features(t, probe(t, simulate(t, sim.Config{Quirks: []sim.Quirk{sim.NoBIOS, sim.NoStorage}}), "-o", "json"))
	if plain["driver"] != "redfish" || plain["BIOS settings"]+plain["RAID"] != "" || plain["firmware update"] == "" {
		t.Errorf("a plain BMC has %v", plain)
	}
}

func TestProbeRefusals(t *testing.T) {
	server := simulate(t, sim.Config{})
	taken := filepath.Join(t.TempDir(), "taken")
	if err := os.WriteFile(taken, []byte("kept"), 0o600); err != nil {
		t.Fatal(err)
	}
	login := []string{server.Addr(), "--username", "admin", "--verify-ca", "false"}
	for want, args := range map[string][]string{
		"no terminal to ask for the password": login,
		"--username and the password":         append(login, "--password-file", taken),
		"must hold one line":                  append(login, "--password-file", os.DevNull),
		"set --verify-ca to a file":           {server.Addr()},
		"the URL must not hold a login":       {"https://admin:" + password + "@" + server.Addr()},
		"file exists":                         append(login, "--password-file", "-", "--capture", taken),
	} {
		if _, err := execute(t, password, args...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if text, _ := os.ReadFile(taken); string(text) != "kept" {
		t.Errorf("the file now holds %q", text)
	}
	t.Setenv(passwordVariable, password)
	if _, err := execute(t, "", login...); err != nil {
		t.Error(err)
	}
}

// recapture checks that a capture stands in for its BMC, and holds none of private.
func recapture(t *testing.T, config sim.Config, edit func(*sim.Server), private ...string) {
	t.Helper()
	server, name := simulate(t, config), filepath.Join(t.TempDir(), "bmc.tar.gz")
	edit(server)
	before := features(t, probe(t, server, "-o", "json", "--capture", name))
	after := features(t, probe(t, simulate(t, sim.Config{Capture: name, UEFI: config.UEFI}), "-o", "json"))
	for feature, detail := range before {
		if after[feature] != detail {
			t.Errorf("%s was %q, and is %q in the capture", feature, detail, after[feature])
		}
	}
	packed, _ := os.ReadFile(name)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(unzipped)
	text = bytes.ToLower(text)
	for _, word := range append(private, password) {
		if at := bytes.Index(text, bytes.ToLower([]byte(word))); at >= 0 {
			t.Errorf("the capture holds %q: %q", word, text[max(0, at-80):at+len(word)])
		}
	}
}

func TestCaptureIsRedactedAndLoads(t *testing.T) {
	recapture(t, sim.Config{Vendor: sim.Dell, UEFI: true, MACs: []string{mac}}, func(server *sim.Server) {
		server.Edit("/redfish/v1/Systems/1", func(system map[string]any) {
			system["SerialNumber"], system["HostName"], system["UUID"] = "CZ12345678", "db.corp", "4c4c4544-0035-3410-8050-c6c04f314733"
			system["Description"] = "Unit CZ12345678 at 10.9.8.7 and fd12:3456::7, MAC(525400ABCDEF), see https://me:pw@wiki.corp/x or ops@mail.corp"
			system["Oem"] = map[string]any{"SnmpCommunity": "open-sesame", "LicenseKey": "ABC-DEF", "Echo": password}
		})
	}, mac, "525400abcdef", "CZ12345678", ".corp", "4c4c4544", "10.9.8.7", "fd12:3456", "open-sesame", "ABC-DEF", "SN-RAID")
}

func TestCapturesOfRealBMCs(t *testing.T) {
	folder := os.Getenv("INGOT_REDFISH_CAPTURES")
	if folder == "" {
		t.Skip("set INGOT_REDFISH_CAPTURES to a folder with the archives of real BMCs")
	}
	archives, _ := filepath.Glob(filepath.Join(folder, "*.tar.gz"))
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			config := sim.Config{Capture: archive, UEFI: true}
			var r report
			if err := json.Unmarshal([]byte(probe(t, simulate(t, config), "-o", "json")), &r); err != nil {
				t.Fatal(err)
			}
			recapture(t, config, func(*sim.Server) {}, append(r.MACs, r.System.Serial)...)
		})
	}
}

func FuzzRedact(f *testing.F) {
	f.Add(`{"SerialNumber": "AB123456", "Name": "at 10.0.0.1 or fe80::1", "List": [{"Password": "x"}, "0a:0b:0c:0d:0e:0f"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var root document
		if json.Unmarshal([]byte(text), &root) != nil || root == nil {
			return
		}
		root["Password"] = "canary"
		for _, clean := range redact(map[string]document{rootPath: root}, "") {
			if clean["Password"] == "canary" {
				t.Error("the password was kept")
			}
		}
	})
}
