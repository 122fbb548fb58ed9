package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
)

// complete is a declaration that lacks nothing.
func complete() Resource[model.Runbook] {
	rule := Rule{"thing:any", systemAdmin}
	return Resource[model.Runbook]{
		Info: Info{
			Kind: "thing", Noun: "thing", Path: "/ingot/v1/things", Forwarding: NotForwarded,
			Rules: Rules{List: rule, ListAll: rule, Get: rule, Create: rule, Update: rule, Delete: rule, Assign: rule},
		},
		Owner:  ownedByProject("thing", ownerOfRunbook),
		Record: runbookRecord,
		Fields: withRecordFields(runbookRecord),
	}
}

func TestAResourceThatLeavesAPartOutCannotBeDeclared(t *testing.T) {
	if whole := complete(); whole.check() != nil {
		t.Fatal(whole.check())
	}
	for want, leaveOut := range map[string]func(*Resource[model.Runbook]){
		"no Owner":           func(r *Resource[model.Runbook]) { r.Owner = Owner[model.Runbook]{} },
		"no Fields":          func(r *Resource[model.Runbook]) { r.Fields = nil },
		"whether it is":      func(r *Resource[model.Runbook]) { r.Forwarding = 0 },
		"belongs to no node": func(r *Resource[model.Runbook]) { r.Forwarding = ToGroup },
		"List and Get":       func(r *Resource[model.Runbook]) { r.Rules = Rules{} },
		"rules List":         func(r *Resource[model.Runbook]) { r.Rules.Get.Default = "" },
		"ListAll":            func(r *Resource[model.Runbook]) { r.Rules.ListAll = Rule{} },
		"Update and Delete":  func(r *Resource[model.Runbook]) { r.Rules.Delete = Rule{} },
		"Assign":             func(r *Resource[model.Runbook]) { r.Rules.Assign = Rule{} },
	} {
		t.Run(want, func(t *testing.T) {
			r := complete()
			leaveOut(&r)
			defer func() {
				if refusal, _ := recover().(string); !strings.Contains(refusal, want) || Of("thing") != nil {
					t.Errorf("got %q", refusal)
				}
			}()
			declare(r)
		})
	}
}

func TestDeclarationsNameOnlyWhatExists(t *testing.T) {
	for _, info := range All() {
		types := map[string]Type{}
		for _, f := range info.Described {
			if types[f.Name] != "" || f.Type == "" || !json.Valid(f.Default) {
				t.Errorf("%s.%s is declared twice, has no type, or shows %s", info.Kind, f.Name, f.Default)
			}
			types[f.Name] = f.Type
			if len(f.Flags) > 0 && f.Access&Writable == 0 {
				t.Errorf("%s.%s has a flag, but cannot be set", info.Kind, f.Name)
			}
		}
		named := strings.Fields(strings.Join(info.Brief, " ") + " " + info.Command.Columns + " " + info.Command.First)
		if info.Apply != nil {
			named = append(named, info.Apply.Unique...)
			for holder, link := range info.Apply.Within {
				named = append(named, link)
				if Of(holder) == nil {
					t.Errorf("%s is within the unknown kind %s", info.Kind, holder)
				}
			}
		}
		for _, name := range named {
			if types[name] == "" {
				t.Errorf("%s has no field %s", info.Kind, name)
			}
		}
	}
}

type nobody struct{}

func (nobody) May(string, Target) bool           { return false }
func (nobody) Find(Kind, string) (string, error) { return "", model.NotFound }

func TestAWithheldFieldIsInClearOnlyForAPatch(t *testing.T) {
	view := &View{Version: MaxVersion, Caller: nobody{}}
	n := &model.Node{LastError: "canary", MaintenanceReason: "canary", Reservation: "canary", DriverInfo: `{"a":"canary"}`, Progress: `{"a":"canary"}`}
	fields, err := Nodes.Select(view, &Params{}, nil)
	if shown := Nodes.Render(nil, view, n, fields); err != nil || !json.Valid(shown) || strings.Contains(string(shown), "canary") {
		t.Errorf("%v: %s", err, shown)
	}
	f, err := Nodes.Field(view, "driver_info")
	if err != nil || string(f.InClear(view, n)) != string(n.DriverInfo) {
		t.Errorf("%v: %s", err, f.InClear(view, n))
	}
}
