package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestOnlyAnUpgradeOfAServerWithNoLoginStaysWithoutOne(t *testing.T) {
	packaged, err := os.ReadFile("../../packaging/ingot.conf")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		oldVersion string
		data       []string
		staysOpen  bool
	}{
		"a new install":                     {},
		"a new install over purged data":    {data: []string{"seal.key"}},
		"an upgrade that was never run":     {oldVersion: "1"},
		"an upgrade with a login":           {oldVersion: "1", data: []string{"seal.key", "htpasswd"}},
		"an upgrade that ran with no login": {oldVersion: "1", data: []string{"seal.key"}, staysOpen: true},
	} {
		root := t.TempDir()
		// The script finds stand-ins for all that would change this machine.
		files := map[string]string{"etc/ingot/ingot.conf": string(packaged)}
		for _, program := range []string{"getent", "useradd", "dpkg-statoverride", "systemctl"} {
			files["bin/"+program] = "#!/bin/sh\n"
		}
		for _, file := range c.data {
			files["var/lib/ingot/"+file] = ""
		}
		for file, content := range files {
			path := filepath.Join(root, file)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		script := exec.CommandContext(t.Context(), "sh", "../../packaging/debian/postinst", "configure", c.oldVersion)
		script.Env = []string{"DPKG_ROOT=" + root, "PATH=" + root + "/bin:/usr/bin:/bin"}
		if output, err := script.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, output)
		}
		_, err := os.Stat(filepath.Join(root, "etc/systemd/system/ingot.service.d/no-login.conf"))
		if (err == nil) != c.staysOpen {
			t.Errorf("%s: the drop-in: %v", name, err)
		}
	}
}
