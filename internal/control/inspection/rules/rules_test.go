package rules

import (
	"bytes"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/model"
)

func newEngine(mask string, log *bytes.Buffer) *Engine {
	return &Engine{MaskSecrets: mask, Log: slog.New(slog.NewTextHandler(log, nil))}
}

func newSubject() *Subject {
	return &Subject{
		Node:    &model.Node{DriverInfo: `{"ipmi_password":"******","ipmi_username":"root"}`},
		Secrets: `{"driver_info":{"ipmi_password":"canary"}}`,
		Inventory: model.Inventory{
			Inventory: `{"cpu":{"count":16,"flags":["vmx"]},"vendor":"Dell Inc.","bmc":"192.0.2.7","serial":"007","none":null,"on":true,
				"empty":[],"trap":"{node.driver_info[ipmi_password]}"}`,
			PluginData: `{"login":{"password":"canary"}}`,
		},
	}
}

func apply(t *testing.T, e *Engine, s *Subject, file string) error {
	t.Helper()
	all, err := e.ParseBuiltIn([]byte(file))
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return e.Apply(all, s)
}

func TestConditions(t *testing.T) {
	for clause, want := range map[string]bool{
		`op: eq, args: {values: ["{inventory[cpu][count]}", 16, 16.0]}`:                             true,
		`op: eq, args: ["{inventory[cpu][count]}", "16"]`:                                           true,
		`op: eq, args: [["{inventory[on]}", "True"]]`:                                               true,
		`op: eq, args: ["{inventory[serial]}", 7]`:                                                  false,
		`op: "! eq", args: [1, 2]`:                                                                  true,
		`op: lt, args: [4, "{inventory[cpu][count]}", 32]`:                                          true,
		`op: lt, args: {values: [4, "{inventory[cpu][count]}"], force_strings: true}`:               false,
		`op: gt, args: ["{inventory[cpu][count]}", 16]`:                                             false,
		`op: gt, args: ["{inventory[absent]}", 1]`:                                                  false,
		`op: is-empty, args: ["{inventory[empty]}"]`:                                                true,
		`op: is-empty, args: ["{inventory[absent]}"]`:                                               true,
		`op: is-empty, args: ["{inventory[cpu][flags]}"]`:                                           false,
		`op: is-none, args: ["{inventory[none]}"]`:                                                  true,
		`op: is-none, args: ["{inventory[absent]}"]`:                                                false,
		`op: is-false, args: ["{inventory[absent]}"]`:                                               false,
		`op: "!matches", args: ["{inventory[a][b]}", '\{inventory\[a\]\[b\]\}']`:                    false,
		`op: "!matches", args: ["{inventory[cpu][count]}", '\{inventory.*']`:                        true,
		`op: contains, args: ["{inventory[vendor]} {inventory[a]}", Dell]`:                          false,
		`op: one-of, args: [a, "{inventory[absent]}"]`:                                              false,
		`op: eq, args: ["{inventory.cpu.count}", 16]`:                                               false,
		`op: gt, args: ["{inventory.cpu.count}", 1]`:                                                false,
		`op: is-empty, args: ["{inventory.cpu.count}"]`:                                             false,
		`op: eq, args: ["{node[driver_info][ipmi_username]}", "{node.driver_info[ipmi_username]}"]`: true,
		`op: is-none, args: [""]`:                                                                   false,
		`op: is-true, args: ["{inventory[on]}"]`:                                                    true,
		`op: is-true, args: ["{plugin_data[auto_discovered]}"]`:                                     false,
		`op: is-false, args: ["No"]`:                                                                true,
		`op: is-false, args: [maybe]`:                                                               false,
		`op: in-net, args: ["{inventory[bmc]}", 192.0.2.0/24]`:                                      true,
		`op: in-net, args: ["{inventory[bmc]}", "2001:db8::/32"]`:                                   false,
		`op: in-net, args: ["{inventory[absent]}", 0.0.0.0/0]`:                                      false,
		`op: one-of, args: [vmx, "{inventory[cpu][flags]}"]`:                                        true,
		`op: one-of, args: ["{inventory[cpu][flags][0]}", [svm]]`:                                   false,
		`op: contains, args: ["{inventory[vendor]}", "(?i)del{2}"]`:                                 true,
		`op: matches, args: ["{inventory[vendor]}", "Dell|HPE"]`:                                    false,
		`op: matches, args: ["{inventory[vendor]}", "Dell|Dell.*?"]`:                                true,
		`op: eq, args: ["{item}", 2], loop: [1, 2]`:                                                 true,
		`op: eq, args: ["{item}", 2], loop: [1, 2], multiple: all`:                                  false,
		`op: eq, args: ["{item}", 2], loop: [1, 2], multiple: first`:                                false,
		`op: eq, args: ["{item}", 2], loop: [1, 2], multiple: last`:                                 true,
		`op: "!eq", args: ["{item[a]}", 2], loop: {a: 1}`:                                           true,
		`op: contains, args: ["{node.driver_info}", canary]`:                                        false,
		`op: contains, args: ["{plugin_data[login][password]} {plugin_data}", canary]`:              false,
	} {
		s := newSubject()
		err := apply(t, newEngine("always", new(bytes.Buffer)), s, `[{conditions: [{`+clause+`}], actions: [{op: add-trait, args: [CUSTOM_MET]}]}]`)
		if got := len(s.Node.Traits) == 1; got != want || err != nil {
			t.Errorf("%s: %v, %v", clause, got, err)
		}
	}
}

func TestActions(t *testing.T) {
	s, log := newSubject(), new(bytes.Buffer)
	err := apply(t, newEngine("never", log), s, `
- priority: -1
  actions:
  - {op: extend-attribute, args: [extra.order, last]}
  - {op: del-attribute, args: [/extra/gone]}
  - {op: del-attribute, args: [/extra/never/there]}
  - {op: remove-trait, args: [CUSTOM_B]}
  - {op: unset-capability, args: [b]}
  - {op: unset-plugin-data, args: [login]}
- priority: 20000
  actions:
  - {op: extend-attribute, args: {path: /extra/order, value: "{item}", unique: true}, loop: [first, first]}
  - op: set-attribute
    args: {path: "{item[path]}", value: "{item[value]}"}
    loop:
    - {path: /extra/gone, value: 1}
    - {path: /extra/a~1b/url, value: "https://{inventory[bmc]}/{{x}}"}
    - {path: /extra/cpus, value: "{inventory[cpu][count]}"}
    - {path: /extra/flags, value: "{inventory[cpu][flags]}"}
    - {path: /extra/trap, value: "{inventory[trap]}"}
  - {op: add-trait, args: ["CUSTOM_{item}"], loop: [B, A, A]}
  - {op: set-capability, args: ["{item}", true], loop: [b, a]}
  - {op: set-plugin-data, args: [x.y, {n: 1}]}
  - {op: extend-plugin-data, args: [x.z, 2]}
  - {op: log, args: ["saw {inventory[vendor]} {inventory[absent]} {node.driver_info[ipmi_password]}", warning]}
`)
	got := fmt.Sprint(s.Node.Extra, " ", s.Node.Properties, " ", s.Node.Traits, " ", s.PluginData, " ", err)
	want := `{"a/b":{"url":"https://192.0.2.7/{x}"},"cpus":"16","flags":["vmx"],"order":["first","last"],"trap":"{node.driver_info[ipmi_password]}"}` +
		` {"capabilities":"a:True"} [CUSTOM_A] {"x":{"y":{"n":1},"z":[2]}} <nil>`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !strings.Contains(log.String(), "level=WARN") || !strings.Contains(log.String(), "saw Dell Inc. {inventory[absent]} ******") {
		t.Errorf("the log has %s", log)
	}
}

func TestAnActionWritesAnUnresolvedReferenceAsWritten(t *testing.T) {
	for _, template := range []string{"{inventory.cpu.count}", "{{{inventory[vendor]} {inventory[absent]}", "{node.name.__class__}"} {
		s, log := newSubject(), new(bytes.Buffer)
		err := apply(t, newEngine("always", log), s, fmt.Sprintf(`[{actions: [{op: set-attribute, args: [/extra/a, %q], loop: [1, 2]}]}]`, template))
		if got := s.Node.Extra.Text("a"); err != nil || got != template || strings.Count(log.String(), "refers to nothing") != 1 {
			t.Errorf("%s: wrote %s, %v; the log has %s", template, got, err, log)
		}
	}
}

func TestOnlyTheOptionRevealsSecrets(t *testing.T) {
	for _, mask := range []string{"always", "sensitive", "never"} {
		for _, sensitive := range []bool{false, true} {
			for _, reference := range []string{
				"{node.driver_info[ipmi_password]}", "{node.driver_info}", "{node.driver_info[new_password]}", "x{plugin_data}", "{plugin_data[login][password]}",
			} {
				s, log := newSubject(), new(bytes.Buffer)
				err := apply(t, newEngine(mask, log), s, fmt.Sprintf(`
- {sensitive: true, actions: [{op: set-attribute, args: [/driver_info/new_password, canary]}, {op: log, args: [canary]}]}
- {sensitive: %v, actions: [{op: set-attribute, args: [/extra/copy, %[2]q]}, {op: log, args: [%[2]q]}, {op: fail, args: ["{item}"], loop: [%[2]q]}]}`,
					sensitive, reference))
				if want := mask == "never" || (mask == "sensitive" && sensitive); strings.Contains(string(s.Node.Extra), "canary") != want {
					t.Errorf("%s, sensitive %v, %s: copied %s", mask, sensitive, reference, s.Node.Extra)
				}
				if err == nil || strings.Contains(err.Error()+log.String(), "canary") {
					t.Errorf("%s, sensitive %v, %s: %v, and the log has %s", mask, sensitive, reference, err, log)
				}
			}
		}
	}
}

func TestFailures(t *testing.T) {
	many := "[" + strings.Repeat("1,", maxLoop) + "]"
	for rule, want := range map[string]string{
		`actions: [{op: fail, args: ["no {inventory[vendor]}"]}]`:                                                  "built-in-1, action 1: no Dell Inc.",
		`actions: [{op: set-attribute, args: ["/{item}", x], loop: [provision_state]}]`:                            "cannot set the field provision_state",
		`actions: [{op: extend-attribute, args: [/driver_info/ipmi_username, x]}]`:                                 "not a list",
		`actions: [{op: set-plugin-data, args: [login.password.x, x]}]`:                                            "not an object",
		`actions: [{op: set-capability, args: [a, "b,secure_boot:true"]}]`:                                         "no comma",
		`actions: [{op: set-plugin-data, args: [a, "{plugin_data}"], loop: ` + many + `}]`:                         "levels deep",
		`actions: [{op: set-plugin-data, args: [a, "{plugin_data}{plugin_data}"], loop: ` + many + `}]`:            "at most 1 MiB",
		`actions: [` + strings.Repeat(`{op: log, args: [x, debug], loop: `+many+`},`, 4) + `]`:                     "more work",
		`conditions: [{op: contains, args: ["{inventory[big]}", "(a|b){900}c"]}], actions: [{op: log, args: [x]}]`: "more work",
	} {
		s := newSubject()
		s.Inventory.Inventory = s.Inventory.Inventory.With("big", strings.Repeat("a", 1<<20))
		if err := apply(t, newEngine("always", new(bytes.Buffer)), s, "[{"+rule+"}]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: %v", rule, err)
		}
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	const acts = `actions: [{op: log, args: [x]}], `
	for rule, want := range map[string]string{
		``:                                                          "from 1 to 100 actions",
		acts + `phase: early`:                                       "must be main",
		acts + `scope: x`:                                           "unknown field",
		acts + `priority: "canary`:                                  "not a YAML list",
		`actions: [{op: canary_free}]`:                              "is unknown",
		`actions: [{op: log}]`:                                      "object or a list",
		`actions: [{op: log, args: {}}]`:                            "msg is missing",
		`actions: [{op: log, args: [x, y]}]`:                        "level",
		`actions: [{op: fail, args: [x, y]}]`:                       "too many",
		`actions: [{op: fail, args: {msg: x, why: y}}]`:             `"why" is unknown`,
		`actions: [{op: api-call, args: {url: x}}]`:                 "not supported",
		`actions: [{op: log, args: ["{item}"]}]`:                    "with a loop",
		`actions: [{op: log, args: ["{node.name!r}"]}]`:             "a reference must",
		`actions: [{op: log, args: ["{inventory[a]:>999999999}"]}]`: "a reference must",
		`actions: [{op: log, args: [x], loop: x}]`:                  "loop must",
		`actions: [{op: log, args: [x], loop: [` + strings.Repeat("1,", maxLoop+1) + `]}]`:     "at most 256",
		`actions: [{op: log, args: [` + strings.Repeat("x", maxRuleSize) + `]}]`:               "64 KiB",
		`actions: [{op: set-attribute, args: [/provision_state, active]}]`:                     "cannot set",
		`actions: [{op: set-attribute, args: [/extra//a, x]}]`:                                 "path must",
		`actions: [{op: set-attribute, args: [/driver_info/ipmi_password, "******"]}]`:         "send the secret",
		acts + `conditions: [{op: "!!eq", args: [1, 1]}]`:                                      "is unknown",
		acts + `conditions: [{op: eq, args: {values: 1}}]`:                                     "must be a list",
		acts + `conditions: [{op: eq, args: [1], loop: [1], multiple: most}]`:                  "is unknown",
		acts + `conditions: [{op: in-net, args: [a, canary]}]`:                                 "subnet must",
		acts + `conditions: [{op: matches, args: [a, "(?=canary"]}]`:                           "not valid RE2",
		acts + `conditions: [{op: matches, args: [a, "` + strings.Repeat("a{999}", 6) + `"]}]`: "repeats too much",
	} {
		_, err := newEngine("always", new(bytes.Buffer)).ParseBuiltIn([]byte("[{" + rule + "}]"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ReplaceAll(err.Error(), "canary_free", ""), "canary") {
			t.Errorf("%.100s: %v", rule, err)
		}
	}
}

func TestBOMAndCRLFChangeNothing(t *testing.T) {
	const file = "- description: |\n    two\n    lines\n  actions:\n  - op: log\n    args: [x]\n"
	e := newEngine("always", new(bytes.Buffer))
	want, err := e.ParseBuiltIn([]byte(file))
	got, gotErr := e.ParseBuiltIn([]byte("\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")))
	if err != nil || gotErr != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v, %v", got, gotErr, want, err)
	}
}

func TestMachineDataStaysData(t *testing.T) {
	e := newEngine("never", new(bytes.Buffer))
	all, err := e.ParseBuiltIn([]byte(`[{actions: [{op: set-attribute, args: [/extra/v, "{item}"], loop: ["{inventory[v]}"]}]}]`))
	if err != nil {
		t.Fatal(err)
	}
	parts := rapid.SampledFrom([]string{"{", "}", "{{", "}}", "{node.driver_info}", "{item}", "[", `"`, `\`, "é"})
	rapid.Check(t, func(t *rapid.T) {
		s, value := newSubject(), strings.Join(rapid.SliceOf(parts).Draw(t, "parts"), "")
		s.Inventory.Inventory = model.Object("").With("v", value)
		if err := e.Apply(all, s); err != nil || s.Node.Extra.Text("v") != value {
			t.Fatalf("got %s, %v", s.Node.Extra, err)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"{node.extra[a][0]} {{x}}", `{"a":{"b":1}}`, "{item", "}}{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, plain string) {
		_, _ = parseTemplate(plain)
		pieces, err := parseTemplate(strings.NewReplacer("{", "{{", "}", "}}").Replace(plain))
		if err != nil || (plain != "" && (len(pieces) != 1 || pieces[0].text != plain || pieces[0].root != "")) {
			t.Fatalf("escaped text gave %+v, %v", pieces, err)
		}
	})
}

// FuzzRules goes from the file through paths, patterns and references.
func FuzzRules(f *testing.F) {
	f.Add(`[{conditions: [{op: matches, args: ["{inventory[vendor]}", "D.*"]}], actions: [{op: set-attribute, args: [/extra/a, "{node.driver_info}"]}]}]`)
	f.Add(`[{actions: [{op: extend-plugin-data, args: {path: a.b, value: "{item}", unique: true}, loop: [1, {a: "{plugin_data[login]}"}]}]}]`)
	f.Fuzz(func(t *testing.T, file string) {
		log, s := new(bytes.Buffer), newSubject()
		s.Secrets, s.PluginData = `{"driver_info":{"ipmi_password":"q7Zk29xv"}}`, `{"login":{"password":"q7Zk29xv"}}`
		e := newEngine("always", log)
		all, err := e.ParseBuiltIn([]byte(file))
		if err != nil || strings.Contains(file, "q7Zk") {
			return
		}
		shownActions(append(all, &model.InspectionRule{})[0].Actions)
		if err := e.Apply(all, s); strings.Contains(fmt.Sprint(err, *s.Node, log, s.PluginData.Masked()), "q7Zk29xv") {
			t.Fatalf("a secret got out: %v %+v %s", err, s, log)
		}
	})
}
