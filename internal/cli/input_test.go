package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
)

func TestStepsFromEverySource(t *testing.T) {
	const text = "- interface: bios\n  step: apply\n  args: {day: 2026-01-02, 1: on}\n"
	want := []client.Step{{Interface: "bios", Step: "apply", Args: `{"1":"on","day":"2026-01-02"}`}}
	for _, value := range []string{text, writeFile(t, text), "-", `[{"interface":"bios","step":"apply","args":{"1":"on","day":"2026-01-02"}}]`} {
		if got, err := readSteps("steps", value, strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", value, got, err)
		}
	}
}

func TestEncodingsReadTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[a-zé世😀][a-z é世😀]{0,8}`).Draw(t, "value")
		text := rapid.SampledFrom([]string{
			"[{\"interface\": \"i\",\n\"step\": \"s\", \"args\": {\"v\": \"" + value + "\\n\"}}]\n",
			"- interface: i\n  step: s\n  args:\n    v: |\n      " + value + "\n",
		}).Draw(t, "text")
		if rapid.Bool().Draw(t, "CRLF") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		if rapid.Bool().Draw(t, "BOM") {
			text = "\ufeff" + text
		}
		if rapid.Bool().Draw(t, "UTF-16") {
			text, _ = unicode.UTF16(unicode.Endianness(rapid.Bool().Draw(t, "order")), unicode.IgnoreBOM).NewEncoder().String(text)
		}
		if steps, err := parseSteps([]byte(text)); err != nil || steps[0].Args.Text("v") != value+"\n" {
			t.Fatalf("got %+v, %v", steps, err)
		}
	})
}

func TestBadSteps(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "empty",
		"[]":                                  "expected a list",
		`{"interface":"i","step":"s"}`:        "expected a list",
		`["hunter2"]`:                         "step 1 is not an object",
		`[{"interface":"i"}]`:                 "needs both",
		`[{"interface":"i","stpe":"s"}]`:      `unknown field "stpe"`,
		`[{"priority":"hunter2"}]`:            "priority has the wrong type",
		`[{"args":"hunter2"}]`:                "args must be an object",
		"- args: {password: *hunter2}":        "not valid",
		"- a: b\n c: [hunter2":                "near line",
		"- {interface: i, step: s}\n---\n- a": "more text",
		"[\"\xe9\"]":                          "neither UTF-8",
		strings.Repeat(" ", maxDocument+1):    "larger than 1 MiB",
	} {
		_, err := readSteps("steps", "-", strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestPairs(t *testing.T) {
	got, err := parsePairs("f", []string{"a=1", `b="1"`, "c=x=y", "d=", "e=0123", "f=12345678901234567890", `g={"h":true}`, "a=2"})
	if want := model.Object(`{"a":2,"b":"1","c":"x=y","d":"","e":"0123","f":12345678901234567890,"g":{"h":true}}`); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestConfigDriveForms(t *testing.T) {
	for _, value := range []string{`{"user_data":"x"}`, writeFile(t, "\ufeffuser_data: x\r\n")} {
		if got, err := readConfigDrive(value, nil); err != nil || string(got) != `{"user_data":"x"}` {
			t.Errorf("%s: got %s, %v", value, got, err)
		}
	}
	image := append(make([]byte, 0x8000), "\x01CD001"...)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(image)
	_ = zipper.Close()
	for i, content := range []string{string(image), packed.String(), base64.StdEncoding.EncodeToString(packed.Bytes()) + "\r\n"} {
		drive, err := readConfigDrive(writeFile(t, content), nil)
		var sent []byte
		if err != nil || json.Unmarshal(drive, &sent) != nil {
			t.Fatalf("form %d: got %.40s, %v", i, drive, err)
		}
		unzipper, err := gzip.NewReader(bytes.NewReader(sent))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(unzipper); err != nil || !bytes.Equal(got, image) {
			t.Errorf("form %d: the image changed: %v", i, err)
		}
	}
	if _, err := readConfigDrive(t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "is a directory") {
		t.Errorf("a folder: got %v", err)
	}
}

func FuzzSteps(f *testing.F) {
	f.Add([]byte(oneStep))
	f.Add([]byte("- &a {interface: i, step: s, args: {1: 2026-01-01}}\n- {<<: *a}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		steps, err := parseSteps(data)
		if err != nil {
			return
		}
		sent, _ := json.Marshal(steps)
		if again, err := parseSteps(sent); err != nil || len(again) != len(steps) {
			t.Fatalf("%s does not read back: %v", sent, err)
		}
	})
}

func FuzzConfigDrive(f *testing.F) {
	f.Add([]byte("user_data: x"))
	f.Add([]byte("H4sI"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if drive, err := parseConfigDrive(data); err == nil && !json.Valid(drive) {
			t.Fatalf("got %q", drive)
		}
	})
}

func FuzzPairs(f *testing.F) {
	f.Add(`a={"b":1}`)
	f.Fuzz(func(t *testing.T, pair string) {
		key, _, _ := strings.Cut(pair, "=")
		if object, err := parsePairs("f", []string{pair}); err == nil && (len(object.Fields()) != 1 || object.Fields()[key] == nil) {
			t.Fatalf("got %s", object)
		}
	})
}
