package architecture

import (
	"go/ast"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/driver/vendors"
)

// mayNameVendors lists the code, besides the vendors' own folders, in which a vendor's name may stand.
var mayNameVendors = []string{
	"driver/vendors",
	// The protocols allow for BMCs that stray from them, under the standard hardware types too.
	"driver/redfish", "driver/ipmi",
	// The agent meets the hardware itself, and imports nothing of the server's.
	"agent",
	// An inventory may come from another agent, so the server repeats one of the agent's rules.
	"control/inspection/inspection.go",
	// The short headings of a sheet are a fixed list.
	"model/manifest/columns.go",
	// The simulated BMCs are written apart from the drivers that they test.
	"lab",
}

// vendorFolders returns the packages that the list of vendors imports a vendor from.
func vendorFolders(t *testing.T) []string {
	t.Helper()
	var folders []string
	eachFile(t, func(path string, file *ast.File) {
		if filepath.Dir(path) != "driver/vendors" {
			return
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			folder := strings.TrimPrefix(imported, prefix)
			if strings.HasPrefix(folder, "driver/") && folder != "driver/oem" {
				folders = append(folders, folder)
			}
		}
	})
	if len(folders) != len(vendors.All()) {
		t.Fatalf("%d vendors are in the folders %v", len(vendors.All()), folders)
	}
	return folders
}

// vendorNames returns the words that stand for a vendor, in lower case.
func vendorNames(folders []string) []string {
	names := vendors.InfoPrefixes()
	for _, folder := range folders {
		names = append(names, filepath.Base(folder))
	}
	for _, v := range vendors.All() {
		names = append(names, v.Makers...)
	}
	return names
}

// word splits identifiers too: overILO, ilo5 and ilo_address all have "ilo".
var word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// vendorIn returns the first of names that is a word of text, or "".
func vendorIn(text string, names []string) string {
	for _, w := range word.FindAllString(text, -1) {
		if w = strings.ToLower(w); slices.Contains(names, w) {
			return w
		}
	}
	return ""
}

// Comments may name a vendor, as the cause of a rule that holds for all.
func TestAVendorIsOneFolder(t *testing.T) {
	folders := vendorFolders(t)
	names := vendorNames(folders)
	eachFile(t, func(path string, file *ast.File) {
		if slices.ContainsFunc(slices.Concat(folders, mayNameVendors), func(folder string) bool { return within(path, folder) }) {
			return
		}
		for node := range ast.Preorder(file) {
			text := ""
			switch node := node.(type) {
			case *ast.Ident:
				text = node.Name
			case *ast.BasicLit:
				text = node.Value
			}
			if name := vendorIn(text, names); name != "" {
				t.Errorf("%s names the vendor %s in %s", path, name, text)
			}
		}
	})
}

func TestThePagesNameNoVendor(t *testing.T) {
	names := vendorNames(vendorFolders(t))
	pages := os.DirFS("../../internal/server/web/static")
	files := 0
	err := fs.WalkDir(pages, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".js", ".html"}, filepath.Ext(path)) {
			return err
		}
		files++
		source, err := fs.ReadFile(pages, path)
		if name := vendorIn(string(source), names); name != "" {
			t.Errorf("%s names the vendor %s", path, name)
		}
		return err
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func TestVendorNamesAreCaught(t *testing.T) {
	names := vendorNames(vendorFolders(t))
	for text, want := range map[string]string{
		"overILO": "ilo", `"ilo5"`: "ilo", "(ipmi|drac)_address": "drac", `"Lenovo"`: "lenovo", "pilot": "", "modelled": "",
	} {
		if got := vendorIn(text, names); got != want {
			t.Errorf("%s names %q, want %q", text, got, want)
		}
	}
}
