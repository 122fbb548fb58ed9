// Package architecture checks the rules that keep the packages apart.
package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const prefix = "github.com/ingot-metal/ingot/internal/"

// layers lists the folders of internal from the top down. A package may import
// its own folder and those on later lines.
var layers = []string{
	"lab",
	"server cli ramdisk probe",
	"takeover",
	"api client web",
	"fleet watch metrics doctor",
	"flow console peer",
	"engine machine agent inspection fabric",
	"store driver netboot agentclient auth imagecache",
	"openstack",
	"bootmedia config manifest",
	"model agentproto diskhints attest",
	"lifecycle durable reload",
}

// only lists all that some folders may import, so that the agent stays small
// and the command line and the lab reach the server only over the wire.
var only = map[string]string{
	"agent":  "agentproto diskhints",
	"client": "model lifecycle attest",
	"cli":    "client doctor model lifecycle attest manifest takeover openstack config",
	"lab":    "client ramdisk model lifecycle agentproto attest",
	"engine": "store model",
	"web":    "",
}

func layer(folder string) int {
	return slices.IndexFunc(layers, func(line string) bool { return slices.Contains(strings.Fields(line), folder) })
}

// eachFile visits the code under internal, without its tests.
func eachFile(t *testing.T, visit func(path string, file *ast.File)) {
	t.Helper()
	files := 0
	err := filepath.WalkDir("../../internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasSuffix(filepath.Dir(path), "test") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			files++
			visit(strings.TrimPrefix(filepath.ToSlash(path), "../../internal/"), file)
		}
		return err
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestImportsRunDownward(t *testing.T) {
	eachFile(t, func(path string, file *ast.File) {
		from, _, _ := strings.Cut(path, "/")
		if layer(from) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			imported, ours := strings.CutPrefix(imported, prefix)
			to, _, _ := strings.Cut(imported, "/")
			allowed, limited := only[from]
			switch {
			case !ours || to == from:
			case layer(to) <= layer(from), limited && !slices.Contains(strings.Fields(allowed), to):
				t.Errorf("%s must not import %s", path, imported)
			case to == "driver" && imported != "driver" && imported != "driver/inband" && from != "server" && from != "probe":
				t.Errorf("%s names the concrete driver %s", path, imported)
			}
		}
	})
}

// A driver's SetPower takes three arguments. If anything but package machine
// called it, a machine that must stay on could be powered off.
func TestOnlyPackageMachineSwitchesPower(t *testing.T) {
	calls := 0
	eachFile(t, func(path string, file *ast.File) {
		for node := range ast.Preorder(file) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall || len(call.Args) != 3 || slices.Contains([]string{"cli", "lab", "driver"}, strings.Split(path, "/")[0]) {
				continue
			}
			if method, ok := call.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "SetPower" {
				if calls++; path != "machine/power.go" {
					t.Errorf("%s calls a driver's SetPower", path)
				}
			}
		}
	})
	if calls != 1 {
		t.Errorf("there are %d calls, not one", calls)
	}
}
