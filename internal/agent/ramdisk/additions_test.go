package ramdisk

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/u-root/u-root/pkg/cpio"
)

func added(t *testing.T, o Options) (*additions, []cpio.Record, error) {
	t.Helper()
	arch, err := findArchitecture(runtime.GOARCH)
	must(t, err)
	if o.Arch != "" {
		arch, err = findArchitecture(o.Arch)
		must(t, err)
	}
	a, err := gather(t.Context(), source{arch: arch, options: o})
	if err != nil {
		return nil, nil, err
	}
	records, err := a.over(append(directories("bin", "etc"), cpio.Symlink("bin/sh", "busybox"), file("etc/hosts", []byte("old"), 0o644)))
	return a, records, err
}

func TestFilesFirmwareAndManagersAreAdded(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{
		"hosts": "new", "tree/a/b": "deep", "fw/bnx2/card.fw": "card", "one.bin": "one", "manager": "#!/bin/sh\n",
		"deb/DEBIAN/control":         "Package: f\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n",
		"deb/lib/firmware/qed/x.bin": "qed",
	})
	must(t, os.Symlink("bnx2/card.fw", dir+"/fw/alias.fw"))
	must(t, exec.Command("dpkg-deb", "-b", dir+"/deb", dir+"/f.deb").Run())
	_, records, err := added(t, Options{
		Files:    []string{dir + "/hosts:/etc/", dir + "/tree:/opt/site"},
		Firmware: []string{dir + "/fw", dir + "/one.bin", dir + "/f.deb"},
		Managers: []string{dir + "/manager"},
	})
	must(t, err)
	got := map[string]string{".": ""}
	for _, r := range records {
		if _, have := got[filepath.Dir(r.Name)]; !have {
			t.Errorf("%s comes before its folder", r.Name)
		}
		if _, twice := got[r.Name]; twice {
			t.Errorf("%s is in the archive twice", r.Name)
		}
		content := make([]byte, r.FileSize)
		if r.FileSize > 0 {
			_, _ = r.ReadAt(content, 0)
		}
		got[r.Name] = string(content)
	}
	for name, want := range map[string]string{
		"etc/hosts": "new", "opt/site/a/b": "deep", "lib/firmware/bnx2/card.fw": "card", "lib/firmware/alias.fw": "card",
		"lib/firmware/one.bin": "one", "lib/firmware/qed/x.bin": "qed", "usr/libexec/ingot-managers/manager": "#!/bin/sh\n",
	} {
		if got[name] != want {
			t.Errorf("%s holds %q, want %q", name, got[name], want)
		}
	}
}

func TestAToolBringsEveryLibraryThatTheLinkerWouldLoad(t *testing.T) {
	a, _, err := added(t, Options{Tools: []string{"ls"}})
	must(t, err)
	out, err := exec.Command("ldd", "/bin/ls").Output()
	must(t, err)
	for line := range strings.Lines(string(out)) {
		name := strings.Fields(line)[0]
		if strings.Contains(line, "=>") {
			name = "/" + a.source.arch.libraryDir() + "/" + name
		}
		if _, have := a.files[name[1:]]; !have && name[0] == '/' {
			t.Errorf("%s is missing", name)
		}
	}
	if a.files["usr/bin/ls"].mode != 0o755 || len(a.files) < 3 {
		t.Errorf("got %d files", len(a.files))
	}
}

func TestBadAdditionsAreNamed(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{"a": "a", "b": "b", "python": "#!/usr/bin/python3\n", "dos": "#!/bin/sh\r\n", "huge": ""})
	must(t, os.Truncate(dir+"/huge", MaxAdded+1))
	other := map[string]string{"amd64": "arm64", "arm64": "x86_64"}[runtime.GOARCH]
	for want, o := range map[string]Options{
		"SOURCE:/PATH":           {Files: []string{dir + "/a"}},
		"no such file":           {Files: []string{dir + "/absent:/x"}},
		"/init belongs":          {Files: []string{dir + "/a:/etc/../init"}},
		"/run belongs":           {Files: []string{dir + "/a:/run/x"}},
		"given twice":            {Files: []string{dir + "/a:/x", dir + "/b:/x"}},
		"/etc is a folder":       {Files: []string{dir + "/a:/etc"}},
		"/x is a file":           {Files: []string{dir + "/a:/x", dir + "/b:/x/y"}},
		"over 1024 MiB":          {Files: []string{dir + "/huge:/x"}},
		"no program":             {Tools: []string{"no-such-tool"}},
		"not the name":           {Tools: []string{"--purge:x"}},
		"nor a Linux program":    {Tools: []string{"ls"}, Arch: other},
		"needs /usr/bin/python3": {Managers: []string{dir + "/python"}},
		"carriage return":        {Managers: []string{dir + "/dos"}},
	} {
		if _, _, err := added(t, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
