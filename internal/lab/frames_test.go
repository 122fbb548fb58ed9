package lab

import "testing"

// A login over a VLAN proves the tag only if the cable drops every other frame.
func TestACableOnAVLANCarriesOnlyItsTag(t *testing.T) {
	const plain = "target" + "source" + "\x08\x00" + "payload"
	tagged := addTag([]byte(plain), 100)
	if want := "targetsource\x81\x00\x00\x64\x08\x00payload"; string(tagged) != want {
		t.Errorf("got %q, want %q", tagged, want)
	}
	if frame, ok := removeTag(tagged, 100); !ok || string(frame) != plain {
		t.Errorf("got %q, %t", frame, ok)
	}
	for _, frame := range [][]byte{[]byte(plain), addTag([]byte(plain), 101), tagged[:15]} {
		if _, ok := removeTag(frame, 100); ok {
			t.Errorf("%q is carried", frame)
		}
	}
}
