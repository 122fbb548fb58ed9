package model

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func randomTree(random *rand.Rand, depth int, secret bool) any {
	switch kind := random.IntN(4); {
	case depth > 0 && (kind == 0 || depth == 4):
		members := map[string]any{}
		for range random.IntN(4) {
			key := []string{"a", "b", "Password", "api_token"}[random.IntN(4)]
			members[key] = randomTree(random, depth-1, secret || len(key) > 1)
		}
		return members
	case depth > 0 && kind == 1:
		return []any{randomTree(random, depth-1, secret), randomTree(random, depth-1, secret)}
	case secret:
		return fmt.Sprint("canary", random.Int())
	default:
		return random.Int64()
	}
}

func TestMaskingHidesEverySecretAndCanBeUndone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		o := NewObject(randomTree(random, 4, false))
		masked := o.Masked()
		if strings.Contains(string(masked), "canary") || masked.Masked() != masked || masked.Unmasked(o) != o {
			t.Fatalf("%s became %s and then %s", o, masked, masked.Unmasked(o))
		}
	}
	for _, o := range []Object{`{"pass\u0077ord":"canary"}`, `{"settings":[{"name":"SetupPassword","value":"canary"}]}`} {
		if strings.Contains(string(o.Masked()), "canary") || !reflect.DeepEqual(o.Secrets(), []string{"canary"}) {
			t.Errorf("%s became %s", o, o.Masked())
		}
	}
}

func TestRedact(t *testing.T) {
	got := Redact(`GET "https://me:p@ss@host/a.img?sig=1&b=2" with hunter22 failed. Did you mean "x"?`, "hunter22", "a")
	if want := `GET "https://******@host/a.img?******" with ****** failed. Did you mean "x"?`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestObjectReadsLooseValues(t *testing.T) {
	o := Object(`{"on":"False","n":"623","m":7,"none":null,"bad":"perhaps"}`)
	on, _ := o.Bool("on", true)
	fallback, _ := o.Bool("none", true)
	n, _ := o.Int("n", 0)
	m, _ := o.Int("m", 0)
	_, err := o.Bool("bad", false)
	if got := fmt.Sprint(on, fallback, n, m, o.Has("none"), errors.Is(err, Invalid)); got != "false true 623 7 false true" {
		t.Error(got)
	}
}

func TestCapabilitiesInEverySpelling(t *testing.T) {
	for _, o := range []Object{`{"capabilities":"a:b, boot_mode:BIOS"}`, `{"capabilities":{"boot_mode":"bios"}}`, `{"capabilities":"{\"boot_mode\":\"bios\"}"}`} {
		if mode := (&Node{Properties: o}).WantedBootMode(UEFI); mode != BIOS {
			t.Errorf("%s gives %s", o, mode)
		}
	}
}

func FuzzParseMAC(f *testing.F) {
	for _, spelling := range []string{"52:54:00:AB:cd:01", "52-54-00-ab-cd-01", "5254.00ab.cd01", " 525400ABCD01\r"} {
		if mac, err := ParseMAC(spelling); mac != "52:54:00:ab:cd:01" {
			f.Errorf("%q gives %q: %v", spelling, mac, err)
		}
		f.Add(spelling)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if mac, err := ParseMAC(text); err == nil {
			if again, _ := ParseMAC(mac); again != mac {
				t.Errorf("%q gives %q and then %q", text, mac, again)
			}
		}
	})
}

func FuzzShorten(f *testing.F) {
	f.Add(strings.Repeat("é", 50)+"\x00", uint8(20))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		if got := Shorten(text, int(limit)+5); len(got) > int(limit)+5 || !utf8.ValidString(got) || strings.Contains(got, "\x00") {
			t.Errorf("%q gives %q", text, got)
		}
	})
}
