package media

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/model"
)

func TestOtherProgramsReadTheBootISO(t *testing.T) {
	kernel, dir := bytes.Repeat([]byte("kernel"), 1000), t.TempDir()
	iso := BootISO{Arch: model.X86, Kernel: inMemory(kernel), Ramdisk: inMemory(make([]byte, isoSector)), Params: `a=$b "c=d e"`, Token: "secret"}
	image, err := iso.Image(t.Context(), &Loaders{GRUBDir: "/usr/lib/grub"})
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(image)
	path := filepath.Join(dir, "boot.iso")
	if err != nil || os.WriteFile(path, data, 0o600) != nil {
		t.Fatal(err)
	}
	report := runTool(t, "xorriso", "-osirrox", "on", "-indev", path, "-report_el_torito", "plain", "-extract", "/", dir+"/files")
	if !regexp.MustCompile(`(?s)1  BIOS  y.*2  UEFI  y.*boot-info-table`).MatchString(report) {
		t.Errorf("the boot catalogue:\n%s", report)
	}
	if err := os.Chmod(dir+"/files", 0o700); err != nil {
		t.Fatal(err)
	}
	file := func(name string) []byte {
		content, _ := os.ReadFile(dir + "/files/" + name)
		return content
	}
	if !bytes.Equal(file("KERNEL.IMG"), kernel) || !bytes.Contains(file("EXTRA.IMG"), []byte("secret")) || bytes.Contains(file("GRUB/GRUB.CFG"), []byte("secret")) {
		t.Error("the kernel differs, or the token is in the wrong file")
	}
	runTool(t, "grub-script-check", dir+"/files/GRUB/GRUB.CFG")
	runTool(t, "/usr/sbin/fsck.fat", "-n", dir+"/files/EFI.IMG")
	if loader := runTool(t, "mtype", "-i", dir+"/files/EFI.IMG", "::EFI/BOOT/BOOTX64.EFI"); !strings.HasPrefix(loader, "MZ") {
		t.Error("the system partition has no loader")
	}
}

// quotedWords matches text in which GRUB expands and runs nothing.
var quotedWords = regexp.MustCompile(`^('[ -&(-~]+'( |$))*$`)

func checkGRUBWords(t rapid.TB, params string) {
	words, err := grubWords(params)
	bare := strings.NewReplacer(" ", "", "'", "", `"`, "")
	if err == nil && (!quotedWords.MatchString(words) || bare.Replace(words) != bare.Replace(params)) {
		t.Fatalf("%q became %s", params, words)
	}
}

func TestUsersTextAddsNoGRUBCommand(t *testing.T) {
	if words, err := grubWords(` a=$b;halt  c="d  e" `); err != nil || words != `'a=$b;halt' 'c=d  e'` {
		t.Errorf("got %s, %v", words, err)
	}
	for _, bad := range []string{"a'b", `a="b`, "a\nhalt", `a\`} {
		if CheckGRUBParams(bad) == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		checkGRUBWords(t, rapid.StringOf(rapid.RuneFrom([]rune("ab  \"\"'$;{}#\n"))).Draw(t, "params"))
	})
}

func FuzzGRUBWords(f *testing.F) {
	f.Add(`a="b c" $d`)
	f.Fuzz(func(t *testing.T, params string) { checkGRUBWords(t, params) })
}

func TestDownloadsAreCheckedAgainstTheirSource(t *testing.T) {
	versions, sent := make(chan string, 1), make(chan bool, 10)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch version := <-versions; version {
		case "":
			http.NotFound(w, r)
		case r.Header.Get("If-None-Match"):
			w.WriteHeader(http.StatusNotModified)
		default:
			sent <- true
			w.Header().Set("ETag", version)
			_, _ = io.WriteString(w, version)
		}
	}))
	defer source.Close()
	d, url := Downloads(t.TempDir()), source.URL+"/kernel?sig=hush"
	for _, version := range []string{"one", "one", "two"} {
		versions <- version
		if err := d.Refresh(t.Context(), url); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(d.path(url)); string(got) != version {
			t.Errorf("got %q, want %q", got, version)
		}
	}
	versions <- ""
	if err := d.Refresh(t.Context(), url); len(sent) != 2 || err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("%d downloads, then %v", len(sent), err)
	}
}
