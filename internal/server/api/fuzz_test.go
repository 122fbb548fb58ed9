package api

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

func nesting(value any) (deepest int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			deepest = max(deepest, nesting(item))
		}
	case map[string]any:
		for _, member := range value {
			deepest = max(deepest, nesting(member))
		}
	default:
		return 0
	}
	return deepest + 1
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"target":"clean","clean_steps":[{"interface":"bios","step":"s","args":{"a":[1]},"order":"2"}],"disable_ramdisk":"yes"}`,
		`{"target":"active","configdrive":{"meta_data":{}},"deploy_steps":[{"priority":1,"args":null}]}`,
		`[{"op":"add","path":"/extra/a","value":"\"[\\"}]`, `{"a":1} x`, "null", strings.Repeat("[", 26) + strings.Repeat("]", 26),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var tree any
		for _, into := range []any{&tree, new(provisionBody), new(patch), new(model.Object), new(networkEvent)} {
			if err := schema.Decode(data, into); err != nil && model.KindOf(err) != model.Invalid {
				t.Fatalf("into %T: the error is not the client's: %v", into, err)
			} else if err == nil && (!json.Valid(data) || nesting(tree) > schema.MaxDepth) {
				t.Fatalf("into %T: accepted", into)
			}
		}
	})
}

func FuzzPatch(f *testing.F) {
	for _, seed := range []string{
		`[{"op":"add","path":"/extra/list/-","value":{"a":null}},{"op":"remove","path":"/extra/list/0"}]`,
		`[{"op":"replace","path":"/properties/auth_password","value":"******"},{"op":"add","path":"/boot_index","value":2}]`,
		`[{"op":"remove","path":"/extra"},{"op":"add","path":"/extra/a~1b","value":1}]`,
		`[{"op":"add","path":"/steps/0/args/x","value":[]},{"op":"replace","path":"/maintenance","value":"True"}]`,
		`[{"op":"add","path":"/extra","value":[null]},{"op":"add","path":"/extra/0/a","value":1}]`,
	} {
		f.Add([]byte(seed))
	}
	const extra, secret = `{"list":[1,{"b":null}],"text":"t"}`, `{"auth_password":"` + fuzzSecret + `"}`
	f.Fuzz(func(t *testing.T, data []byte) {
		var p patch
		if schema.Decode(data, &p) != nil || p.check() != nil || strings.Contains(string(data), "canary") {
			return
		}
		tryPatch(t, schema.Nodes, p, model.Node{Driver: "fake-hardware", Extra: extra})
		tryPatch(t, schema.VolumeTargets, p, model.VolumeTarget{Extra: extra, Properties: secret})
		tryPatch(t, schema.Runbooks, p, model.Runbook{Steps: []model.Step{{Interface: model.BIOSInterface, Name: "s", Args: secret}}})
	})
}

const fuzzSecret = "canary-4f7a1c"

// tryPatch requires that a patch is refused as the client's fault, or changes
// only the fields that it names; and that the stored secret shows in neither case.
func tryPatch[T any](t *testing.T, r *schema.Resource[T], p patch, before T) {
	rec, view := before, schema.Unrestricted()
	touched, err := touchedBy(r, view, p)
	if err == nil {
		err = applyPatch(view, p, touched, &rec)
	}
	if err != nil {
		if kind := model.KindOf(err); (kind != model.Invalid && kind != model.TooLarge) || strings.Contains(err.Error(), fuzzSecret) {
			t.Fatalf("refused with %q: %v", kind, err)
		}
		return
	}
	fields, _ := r.Select(view, &schema.Params{}, nil)
	if shown := r.Render(nil, view, &rec, fields); !json.Valid(shown) || strings.Contains(string(shown), fuzzSecret) {
		t.Fatalf("the record is now %s", shown)
	}
	for _, f := range r.Fields {
		if !p.touches(f.Name) && !reflect.DeepEqual(f.Show(nil, view, &before), f.Show(nil, view, &rec)) {
			t.Fatalf("%s changed too", f.Name)
		}
	}
}
