package inject

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
)

func apply(root *os.Root, list string) error {
	files, err := Parse([]byte(list))
	for _, f := range files {
		content, _ := f.Decoded()
		if err := f.Apply(root, content); err != nil {
			return err
		}
	}
	return err
}

func TestFilesAreWrittenAndDeleted(t *testing.T) {
	dir := t.TempDir()
	root, err := os.OpenRoot(dir)
	dt.Must(t, err)
	defer root.Close()
	dt.Must(t, apply(root, fmt.Sprintf(`[
		{"path": "/etc/a/b", "content": "bG9uZyB0\nZXh0", "mode": 2496, "dirmode": 448, "owner": %d},
		{"path": "/../etc/a/c", "content": "bG9uZw==", "dirmode": 511}, {"path": "etc/a/c", "content": "eA=="},
		{"path": "/gone", "partition": 1, "content": ""}, {"path": "/gone", "partition": "1", "deleted": true},
		{"path": "/etc/never/there", "deleted": true}]`, os.Getuid())))
	for name, want := range map[string]fs.FileMode{"etc/a": fs.ModeDir | 0o700, "etc/a/b": fs.ModeSetuid | 0o700} {
		if info, err := root.Stat(name); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	_, err = root.Stat("gone")
	if got := string(dt.Read(t, dir+"/etc/a/b")) + string(dt.Read(t, dir+"/etc/a/c")); got != "long textx" || err == nil {
		t.Errorf("got %q, or the file was not deleted", got)
	}

	outside := dt.File(t, []byte("the ramdisk's"))
	dt.Must(t, root.Symlink(outside, "etc/link"))
	dt.Must(t, root.Symlink(filepath.Dir(outside), "etc/folder"))
	dt.Must(t, unix.Mkfifo(dir+"/etc/pipe", 0o600))
	for _, name := range []string{"link", "folder/" + filepath.Base(outside), "pipe", "a"} {
		if err := apply(root, `[{"path": "/etc/`+name+`", "content": "eA=="}]`); err == nil || string(dt.Read(t, outside)) != "the ramdisk's" {
			t.Errorf("%s was written: %v", name, err)
		}
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	for list, want := range map[string]string{
		`{}`:                                                     "must be a list",
		`[{"content": ""}]`:                                      "file 1: path must name a file",
		`[{"path": "/etc/", "content": ""}]`:                     "must name a file",
		`[{"path": "/motd", "content": ""}]`:                     "needs a partition",
		`[{"path": "/a/b"}]`:                                     "either content or deleted",
		`[{"path": "/a/b", "content": "hush!"}]`:                 "must be base64",
		`[{"path": "/a/b", "contents": "hush"}]`:                 `unknown field "contents"`,
		`[{"path": "/a/b", "content": "hush", "deleted": true}]`: "either content or deleted",
		`[{"path": "/a/b", "content": "", "mode": "0644"}]`:      "mode",
		`[{"path": "/a/b", "content": "", "mode": 5000}]`:        "chmod's bits",
	} {
		if _, err := Parse([]byte(list)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", list, err, want)
		}
	}
}

const params = `{"node": {"uuid": "n1", "properties": {"cpus": 8, "none": null}}, "ports": [{"address": "52:54:00:00:00:01"}]}`

func TestExpand(t *testing.T) {
	got, err := Expand("http://h/{node[uuid]}/{ports[0][address]}?{{{node[properties][cpus]}}}", []byte(params))
	if want := "http://h/n1/52:54:00:00:00:01?{8}"; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for _, missing := range []string{"{node[name]}", "{ports[1][address]}", "{node}", "{}", "{node.uuid}", "{node[properties][none]}"} {
		_, err := Expand("http://h/"+missing, []byte(params))
		dt.WantError(t, err, missing)
	}
}

func FuzzFiles(f *testing.F) {
	f.Add(`[{"path": "/../a/b", "content": "http://h/{ports[0][address]}"}, {"path": "c", "partition": 2, "deleted": true}]`)
	f.Fuzz(func(t *testing.T, list string) {
		files, _ := Parse([]byte(list))
		for _, file := range files {
			_, _ = Expand(file.URL(), []byte(params))
			if !filepath.IsLocal(file.Path) {
				t.Fatalf("the path %q leaves the file system", file.Path)
			}
		}
	})
}
