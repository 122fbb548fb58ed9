package boot

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestThisMachineIsNotTheRamdisk(t *testing.T) {
	if OnRamdiskRoot() || InRamdisk() {
		t.Fatal("an ordinary system passes for the ramdisk")
	}
}

func TestParamsRoundTrip(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := rapid.MapOf(rapid.StringMatching(`[a-z.-]{1,8}`), rapid.StringMatching(`[a-z=:/ ]{0,8}`)).Draw(r, "params")
		line := ""
		for key, value := range want {
			if strings.Contains(value, " ") {
				value = `"` + value + `"`
			}
			line += key + "=overridden  " + key + "=" + value + " "
		}
		if got := ParseParams(line + "\n"); !maps.Equal(got, want) {
			r.Fatalf("%q gave %q", line, got)
		}
	})
}

func FuzzParams(f *testing.F) {
	f.Add(`quiet a="b c" d==`)
	f.Fuzz(func(t *testing.T, line string) {
		for key, value := range ParseParams(line) {
			if key == "" || strings.Contains(key, "=") || strings.Contains(key+value, `"`) {
				t.Errorf("got %q=%q", key, value)
			}
		}
	})
}
