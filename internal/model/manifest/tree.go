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
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// listsIn returns what a kind of record can hold, in the order in which it must
// be stored. The file itself is the kind "".
func listsIn(holder schema.Kind) []*schema.Info {
	lists := slices.DeleteFunc(schema.All(), func(info *schema.Info) bool {
		if info.Apply == nil || info.Apply.Key == "" {
			return true
		}
		atTop := holder == "" && info.Apply.TopLevel
		return !atTop && info.Apply.Within[holder] == ""
	})
	slices.SortStableFunc(lists, func(a, b *schema.Info) int { return a.Apply.Order - b.Apply.Order })
	return lists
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

func (t *tree) list(l *schema.Info, within int, n *yaml.Node) {
	if n = resolve(n); n.Kind != yaml.SequenceNode && n.ShortTag() != "!!null" {
		t.problem(t.place(n), "Expected a list under %s.", l.Apply.Key)
		return
	}
	for _, item := range n.Content {
		if t.full() || t.budget < 0 {
			return
		}
		t.record(l.Kind, within, item)
	}
}

func (t *tree) record(kind schema.Kind, within int, n *yaml.Node) {
	members, err := t.members(n, 0)
	if err != nil {
		t.problem(t.place(n), "%s", err)
		return
	}
	record := Record{Kind: kind, Within: within, Place: t.place(n), Places: map[string]string{}}
	fields, nested := map[string]json.RawMessage{}, map[string]*yaml.Node{}
	lists := listsIn(kind)
	var keys []string
	for _, l := range lists {
		keys = append(keys, l.Apply.Key)
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		name, value := fold(key), members[key]
		switch place := t.place(value); {
		case record.Places[name] != "":
			t.problem(place, "The key %s is given twice.", model.Shorten(name, 80))
		case slices.Contains(keys, name):
			nested[name] = value
		case kind != "":
			if fields[name], err = t.field(kind, name, value); err != nil {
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
	for _, l := range lists {
		if nested[l.Apply.Key] != nil {
			t.list(l, number, nested[l.Apply.Key])
		}
	}
}

// field keeps a name or an address that is all digits as text.
func (t *tree) field(kind schema.Kind, name string, n *yaml.Node) (json.RawMessage, error) {
	tag := resolve(n).ShortTag()
	isNumber := slices.ContainsFunc(schema.Of(kind).Described, func(f schema.FieldInfo) bool { return f.Name == name && f.Type == schema.Integer })
	return t.encode(nil, n, !isNumber && (tag == "!!int" || tag == "!!float"), 0)
}
