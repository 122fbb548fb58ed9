package media

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/model"
)

// unpack writes the image in a config drive to a file.
func unpack(t *testing.T, drive string) string {
	t.Helper()
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(drive)))
	if err != nil {
		t.Fatal(err)
	}
	image, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "drive.iso")
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func runTool(t *testing.T, name string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		name = "/usr/sbin/" + name // Not on an ordinary user's path.
	}
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s (Debian's xorriso and util-linux are needed): %v\n%s", name, err, out)
	}
	return string(out)
}

func TestOtherProgramsReadTheConfigDrive(t *testing.T) {
	scratch, root := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	long := "#cloud-config\n" + strings.Repeat("# ü <&>\n", 1000)
	drive, err := ConfigDrive(json.RawMessage(model.NewObject(map[string]any{
		"meta_data":    map[string]any{"hostname": "web"},
		"user_data":    long,
		"network_data": map[string]any{"links": []any{}},
		"vendor_data":  map[string]any{"a": 1},
	})), "u-1", "n1")
	if err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(scratch); len(left) != 0 {
		t.Errorf("left behind: %v", left)
	}
	if err := CheckConfigDrive(drive); err != nil {
		t.Error(err)
	}
	image := unpack(t, drive)
	if out := runTool(t, "blkid", "-p", image); !strings.Contains(out, `LABEL="config-2"`) || !strings.Contains(out, `TYPE="iso9660"`) {
		t.Errorf("blkid says %s", out)
	}
	runTool(t, "xorriso", "-abort_on", "WARNING", "-osirrox", "on", "-indev", image, "-extract", "/", root)
	got := map[string]string{}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(root, path))
		got[path] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{}
	for _, dir := range []string{"openstack/latest/", "openstack/2012-08-10/"} {
		want[dir+"meta_data.json"] = `{"hostname":"web","name":"n1","uuid":"u-1"}`
		want[dir+"user_data"] = long
		want[dir+"network_data.json"] = `{"links":[]}`
		want[dir+"vendor_data2.json"] = `{"a":1}`
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %.80q\nwant %.80q", got, want)
	}
}

func TestFilesEndingAtASectorBoundary(t *testing.T) {
	for _, size := range []int{isoSector - 1, isoSector, isoSector + 1, 64 * isoSector} {
		want := strings.Repeat("x", size)
		drive, err := ConfigDrive(json.RawMessage(model.Object("").With("user_data", want)), "u", "")
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "user_data")
		runTool(t, "xorriso", "-abort_on", "WARNING", "-osirrox", "on", "-indev", unpack(t, drive), "-extract", "/openstack/latest/user_data", path)
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
}

func TestConfigDriveDefaults(t *testing.T) {
	for _, c := range []struct {
		spec, name, meta, user string
	}{
		{`{}`, "", `{"uuid":"u"}`, ""},
		{`{"user_data":null,"network_data":{ },"vendor_data":{}}`, "n", `{"name":"n","uuid":"u"}`, ""},
		{`{"meta_data":{"uuid":"mine","name":"me","n":12345678901234567890}}`, "n", `{"n":12345678901234567890,"name":"me","uuid":"mine"}`, ""},
		{`{"user_data": {"ignition":{}}}`, "", `{"uuid":"u"}`, `{"ignition":{}}`},
		{`{"user_data":[]}`, "", `{"uuid":"u"}`, `[]`},
	} {
		files, err := configDriveFiles(json.RawMessage(c.spec), "u", c.name)
		count := 2
		if c.user != "" {
			count = 4
		}
		if err != nil || len(files) != count ||
			string(files["openstack/latest/meta_data.json"]) != c.meta || string(files["openstack/latest/user_data"]) != c.user {
			t.Errorf("%s: got %q, %v", c.spec, files, err)
		}
	}
}

func TestConfigDriveRefusesBadSpecs(t *testing.T) {
	for _, spec := range []string{
		``, `null`, `[]`, `"hunter2"`, `{"user_data":hunter2}`, `{"userdata":"hunter2"}`, `{"Meta_Data":{}}`,
		`{"meta_data":"hunter2"}`, `{"meta_data":null}`, `{"network_data":[]}`, `{"vendor_data":1}`, `{"user_data":true}`,
		`{"user_data":"` + strings.Repeat("a", MaxConfigDrive/2) + `"}`,
	} {
		_, err := ConfigDrive(json.RawMessage(spec), "u", "n")
		if !errors.Is(err, model.Invalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40s: got %v, want a refusal that does not quote it", spec, err)
		}
	}
}

func pack(image []byte) string {
	var buf bytes.Buffer
	w, _ := gzip.NewWriterLevel(&buf, gzip.BestSpeed)
	_, _ = w.Write(image)
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(buf.Bytes())
}

func TestCheckConfigDrive(t *testing.T) {
	small := pack([]byte("an image"))
	for _, value := range []string{
		"http://h/drive", "https://h:8/drive?sig=a", small, small[:8] + "\r\n " + small[8:] + "\n", pack(make([]byte, MaxConfigDrive)),
	} {
		if err := CheckConfigDrive(value); err != nil {
			t.Errorf("%.40q: %v", value, err)
		}
	}
	for _, value := range []string{
		"", "file:///hunter2", "http://", "http://h/hunter2\n", `{"user_data":"hunter2"`, "aHVudGVyMg==",
		small[:len(small)-8], pack(nil), pack(make([]byte, MaxConfigDrive+1)),
	} {
		err := CheckConfigDrive(value)
		if !errors.Is(err, model.Invalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want a refusal that does not quote it", value, err)
		}
	}
}

func TestUserDataIsKeptByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "user data")
		files, err := configDriveFiles(json.RawMessage(model.Object("").With("user_data", text)), "u", "")
		if got := string(files["openstack/latest/user_data"]); err != nil || got != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzConfigDrive(f *testing.F) {
	f.Add(`{"meta_data":{"a":1},"user_data":"x"}`)
	f.Add(pack([]byte("an image")))
	f.Add("http://h/drive")
	f.Fuzz(func(t *testing.T, value string) {
		if err := CheckConfigDrive(value); err != nil && !errors.Is(err, model.Invalid) {
			t.Fatalf("wrong kind of error: %v", err)
		}
		files, err := configDriveFiles(json.RawMessage(value), "u", "n")
		if err != nil && !errors.Is(err, model.Invalid) {
			t.Fatalf("wrong kind of error: %v", err)
		}
		if err == nil && !json.Valid(files["openstack/latest/meta_data.json"]) {
			t.Fatalf("the metadata is not JSON: %q", files)
		}
	})
}
