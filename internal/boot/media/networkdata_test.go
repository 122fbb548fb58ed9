package media

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
)

// novasDrive makes an ISO as Nova does, but with short names beside the long ones.
func novasDrive(t *testing.T) []byte {
	root := t.TempDir()
	files := map[string][]byte{"openstack/latest/user_data": []byte("hello"), "openstack/latest/empty": nil}
	for _, version := range []string{"2018-08-27", "latest"} {
		files["openstack/"+version+"/network_data.json"] = []byte(`{"links": []}`)
	}
	if err := writeTree(root, files); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "drive.iso")
	runTool(t, "xorriso", "-as", "mkisofs", "-quiet", "-J", "-r", "-V", "config-2", "-o", path, root)
	image, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func packed(t *testing.T, image []byte) string {
	drive, err := packDrive(func(w io.Writer) error {
		_, err := w.Write(image)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return drive
}

func TestNetworkDataIsReplacedInEveryVersionAndNothingElse(t *testing.T) {
	want := model.NewObject(map[string]string{"long": strings.Repeat("x", 5000)})
	drive, err := EditNetworkData(packed(t, novasDrive(t)), func(before model.Object) (model.Object, error) {
		if !before.Has("links") {
			t.Errorf("read %s", before)
		}
		return want, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, names := range []string{"any", "norock"} {
		out := filepath.Join(t.TempDir(), "out")
		runTool(t, "xorriso", "-osirrox", "on", "-read_fs", names, "-indev", unpack(t, drive), "-extract", "/", out)
		for name, content := range map[string]string{
			"latest/network_data.json": want.JSON(), "2018-08-27/network_data.json": want.JSON(), "latest/user_data": "hello", "latest/empty": "",
		} {
			if got, err := os.ReadFile(filepath.Join(out, "openstack", name)); err != nil || string(got) != content {
				t.Errorf("%s by the names of %s: %.40q, %v", name, names, got, err)
			}
		}
	}
}

func TestADriveThatCannotBeReadStaysAsItIs(t *testing.T) {
	for _, drive := range []string{"https://drives.invalid/1", packed(t, []byte("FAT")), packed(t, novasDrive(t)[:20*isoSector])} {
		got, err := EditNetworkData(drive, func(model.Object) (model.Object, error) { return `{"a":1}`, nil })
		if err != nil || got != drive {
			t.Errorf("%.30q: got %.30q, %v", drive, got, err)
		}
	}
}

func FuzzISOPatch(f *testing.F) {
	const systemArea = isoFirstDescriptor * isoSector
	var seed bytes.Buffer
	if err := writeISO(&seed, "config-2", map[string][]byte{"openstack/latest/" + networkDataFile: []byte("{}")}); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes()[systemArea:])
	f.Fuzz(func(t *testing.T, data []byte) {
		image, err := openISO(append(make([]byte, systemArea), data...))
		if err != nil {
			return
		}
		if _, found := image.read(networkDataFile); !found {
			return
		}
		image.replace(networkDataFile, []byte("new"))
		if len(image.data)%isoSector != 0 {
			t.Fatalf("the image has %d bytes", len(image.data))
		}
	})
}
