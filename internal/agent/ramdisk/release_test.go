package ramdisk

import (
	"strings"
	"testing"
)

func TestTheReleaseComesFromTheMachinesOwnMirrors(t *testing.T) {
	got, err := sourcesFor("trixie", `Debian|cdrom://[Debian 12]/
Debian Backports|http://backports.test/debian/
Debian|mirror+file:/etc/apt/mirrors/debian.list/
Debian|http://second.test/debian/
Debian-Security|https://first.test/debian-security/
`)
	const start = "deb [signed-by=" + debianKeyring + "] "
	want := start + "mirror+file:/etc/apt/mirrors/debian.list/ trixie main non-free-firmware\n" +
		start + "https://first.test/debian-security/ trixie-security main non-free-firmware\n"
	if err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := sourcesFor("trixie", ""); err == nil || !strings.Contains(err.Error(), "apt-get update") {
		t.Errorf("with no mirror: %v", err)
	}
}
