package media

import (
	"errors"
	"flag"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/model"
)

func TestMain(m *testing.M) {
	// A fixed seed, unless the command line gives another.
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var testMAC = net.HardwareAddr{0x52, 0x54, 0, 0xab, 0, 1}

func TestCheckKernelParams(t *testing.T) {
	for _, params := range []string{
		"", "console=ttyS0,115200n8 quiet", `sshkey="ssh-ed25519 AAAA a@b"`, "ds=nocloud;s=http://h/?a=1&b=2#c",
		"price=$5 -- init-argument", strings.Repeat("a", MaxKernelParams),
	} {
		if err := CheckKernelParams(params); err != nil {
			t.Errorf("%q: %v", params, err)
		}
	}
	for _, params := range []string{
		"hunter2\nshell", "hunter2\rshell", "a\tb", "a\x00", "a\x7f", "a\u2028b", "a\xff", `hunter2\`, "a=${hunter2}",
		"hunter2 || shell", "a && shell", "a ; shell", ";", "a #hunter2", strings.Repeat("a", MaxKernelParams+1),
	} {
		err := CheckKernelParams(params)
		if !errors.Is(err, model.Invalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want a refusal that does not quote it", params, err)
		}
	}
}

func TestScriptLoadsKernelAndRamdisk(t *testing.T) {
	script, err := LinuxBoot{MAC: testMAC, RamdiskURL: "https://[2001:db8::1]/r.img?sig=a&b", Params: "quiet"}.Script()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"\nkernel --name kernel --timeout 60000 kernel initrd=ramdisk BOOTIF=01-52-54-00-ab-00-01 quiet || goto retry\n",
		"\ninitrd --name ramdisk --timeout 60000 https://[2001:db8::1]/r.img?sig=a&b || goto retry\n",
	} {
		if !strings.Contains(script, want) {
			t.Errorf("no %q in\n%s", want, script)
		}
	}
}

func TestScriptRefusesBadInput(t *testing.T) {
	for _, boot := range []LinuxBoot{
		{},
		{MAC: testMAC, Params: "a\nshell"},
		{MAC: testMAC, KernelURL: "file:///hunter2"},
		{MAC: testMAC, KernelURL: "--autofree"},
		{MAC: testMAC, KernelURL: "http://h/k?hunter2 init=/bin/sh"},
		{MAC: testMAC, RamdiskURL: "http://u:hunter2@h/${uuid}"},
		{MAC: testMAC, RamdiskURL: "http://h/" + strings.Repeat("a", MaxURL)},
	} {
		_, err := boot.Script()
		if !errors.Is(err, model.Invalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want a refusal that does not quote it", boot, err)
		}
	}
}

// commands reads a script by iPXE's rules and returns the name of each command
// and the number of settings that it would expand.
func commands(script string) (names []string, settings int) {
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", "")) {
		start := true
		for _, word := range strings.Fields(line) {
			if word[0] == '#' {
				break
			}
			if start {
				names = append(names, word)
			}
			start = word == "||" || word == "&&" || word == ";"
			settings += strings.Count(word, "${")
		}
	}
	return names, settings
}

func checkTextStaysText(t rapid.TB, url, params string) {
	script, err := LinuxBoot{MAC: testMAC, KernelURL: url, RamdiskURL: url, Params: params}.Script()
	if err != nil {
		if !errors.Is(err, model.Invalid) {
			t.Fatalf("wrong kind of error: %v", err)
		}
		return
	}
	plain, _ := LinuxBoot{MAC: testMAC}.Script()
	got, gotSettings := commands(script)
	want, wantSettings := commands(plain)
	if !slices.Equal(got, want) || gotSettings != wantSettings {
		t.Fatalf("the input changed the commands:\n%s", script)
	}
}

func TestUsersTextAddsNoCommand(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "shell", " ", " ", " ", "|", "||", "&", "&&", ";", "#", "$", "{", "}", `\`, "\n", `"`,
	}), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		checkTextStaysText(t, "", strings.Join(pieces.Draw(t, "params"), ""))
		checkTextStaysText(t, "http://h/"+strings.Join(pieces.Draw(t, "path"), ""), "")
	})
}

func FuzzScript(f *testing.F) {
	f.Add("http://h/k?a=b", "quiet ds=a;b")
	f.Add("", "a || shell")
	f.Fuzz(func(t *testing.T, url, params string) { checkTextStaysText(t, url, params) })
}
