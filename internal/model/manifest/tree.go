package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot-metal/ingot/internal/model"
)

// A list is a key under which records are nested.
type list struct {
	key  string
	kind Kind
}

// lists says what each kind can hold, in the order in which it must be stored.
// The file itself is the kind "".
var lists = map[Kind][]list{
	"":        {{"chassis", Chassis}, {"nodes", Node}, {"runbooks", Runbook}, {"deploy_templates", DeployTemplate}},
	Chassis:   {{"nodes", Node}},
	Node:      {{"portgroups", PortGroup}, {"ports", Port}, {"volume_connectors", VolumeConnector}, {"volume_targets", VolumeTarget}},
	PortGroup: {{"ports", Port}},
}

// tree reads the format of `baremetal create`.
type tree struct {
	*reader
	values
	place func(*yaml.Node) string
}

func (r *reader) readTree(text string) {
	t := &tree{reader: r, values: valuesOf(text), place: func(n *yaml.Node) string { return fmt.Sprintf("line %d", n.Line) }}
	// YAML would refuse some of JSON's escapes.
	if json.Valid([]byte(text)) {
		if root, err := parseJSON(text); err != nil {
			r.problem("", "%s", err)
		} else {
			t.record("", 0, root)
		}
		return
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); !t.full(); {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			// The library's message can quote a password.
			r.problem(regexp.MustCompile(`line \d+`).FindString(err.Error()), "The YAML or JSON is not valid here or just after.")
			return
		}
		if len(document.Content) > 0 && document.Content[0].ShortTag() != "!!null" {
			t.record("", 0, document.Content[0])
		}
	}
}

func (t *tree) list(l list, within int, n *yaml.Node) {
	if n = resolve(n); n.Kind != yaml.SequenceNode && n.ShortTag() != "!!null" {
		t.problem(t.place(n), "Expected a list under %s.", l.key)
		return
	}
	for _, item := range n.Content {
		if t.full() || t.budget < 0 {
			return
		}
		t.record(l.kind, within, item)
	}
}

func (t *tree) record(kind Kind, within int, n *yaml.Node) {
	members, err := t.members(n, 0)
	if err != nil {
		t.problem(t.place(n), "%s", err)
		return
	}
	record := Record{Kind: kind, Within: within, Place: t.place(n), Places: map[string]string{}}
	fields, nested := map[string]json.RawMessage{}, map[string]*yaml.Node{}
	var keys []string
	for _, l := range lists[kind] {
		keys = append(keys, l.key)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		name, value := fold(key), members[key]
		switch place := t.place(value); {
		case record.Places[name] != "":
			t.problem(place, "The key %s is given twice.", model.Shorten(name, 80))
		case slices.Contains(keys, name):
			nested[name] = value
		case kind != "":
			if fields[name], err = t.field(name, value); err != nil {
				t.problem(place, "%s", err)
				delete(fields, name)
			}
		case !strings.HasPrefix(key, "x-"): // Those hold anchors.
			t.problem(place, "The key %q is unknown; there are %s.%s", model.Shorten(key, 80), model.Join(keys), model.Suggest(key, keys))
		}
		record.Places[name] = t.place(value)
	}
	number := 0
	if kind != "" {
		number = t.add(record, fields)
	}
	for _, l := range lists[kind] {
		if nested[l.key] != nil {
			t.list(l, number, nested[l.key])
		}
	}
}

// field keeps a name or an address that is all digits as text.
func (t *tree) field(name string, n *yaml.Node) (json.RawMessage, error) {
	tag := resolve(n).ShortTag()
	return t.encode(nil, n, name != "boot_index" && (tag == "!!int" || tag == "!!float"), 0)
}
