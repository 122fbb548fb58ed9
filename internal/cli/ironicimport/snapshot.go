package ironicimport

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// A Snapshot is what Ironic held, as records to import.
type Snapshot struct {
	Records []manifest.Record
	// Problems forbid the import; Notes say what it will lack.
	Problems, Notes []manifest.Remark

	// numbers holds the number of each node's record by UUID; 0 if it is skipped.
	numbers map[string]int
}

// Read takes a snapshot without the nodes and the inspection rules that skip
// names. If db is not nil, the secrets come from there.
func (s *Source) Read(ctx context.Context, db *sql.DB, skip []string) (*Snapshot, error) {
	snapshot := &Snapshot{numbers: map[string]int{}}
	listed := map[schema.Kind][]model.Object{}
	for _, c := range collections {
		found, err := s.list(ctx, c, "")
		if err != nil {
			return nil, err
		}
		listed[c.kind] = found
		for _, fields := range found {
			if c.kind != schema.InspectionRules.Kind || snapshot.takesRule(fields, db != nil, skip) {
				snapshot.add(c.kind, fields, skip)
			}
		}
	}
	nodes := listed[schema.NodeKind]
	skippable := slices.Concat(nodes, listed[schema.InspectionRules.Kind])
	for _, ident := range skip {
		if !slices.ContainsFunc(skippable, func(record model.Object) bool { return names(ident, record) }) {
			snapshot.problem("", "Ironic has no node %s to skip.", ident)
		}
	}
	if db != nil {
		if err := snapshot.unmask(ctx, db); err != nil {
			return nil, fmt.Errorf("its database: %w", err)
		}
	}
	snapshot.note("", "Cached BIOS and firmware data, the VIFs of the network interface noop, and the times at which records were made are not imported.")
	return snapshot, snapshot.checkStill(ctx, s, nodes)
}

func (s *Snapshot) takesRule(rule model.Object, hasDatabase bool, skip []string) bool {
	place := placeOf(schema.InspectionRules.Kind, rule)
	switch {
	case slices.ContainsFunc(skip, func(ident string) bool { return names(ident, rule) }):
		s.note(place, "It is skipped.")
	case rule.Text("sensitive") == "true" && !hasDatabase:
		s.note(place, "It is left out, because the API hides a sensitive rule. Give --from-config.")
	default:
		return true
	}
	return false
}

// checkStill refuses a node that Ironic has moved on since it was read. One
// that was available may have a tenant by now.
func (s *Snapshot) checkStill(ctx context.Context, source *Source, before []model.Object) error {
	const watched = "uuid,provision_state,provision_updated_at,instance_uuid"
	after, err := source.list(ctx, nodeCollection, watched)
	if err != nil {
		return err
	}
	state := func(n model.Object) (values string) {
		for field := range strings.SplitSeq(watched, ",") {
			values += n.Text(field) + "\n"
		}
		return values
	}
	still := map[string]bool{}
	for _, n := range after {
		still[state(n)] = true
	}
	for _, n := range before {
		if s.numbers[n.Text("uuid")] > 0 && !still[state(n)] {
			s.problem(placeOf(schema.NodeKind, n), "It changed while Ironic was being read. Stop Ironic's clients, and try again.")
		}
	}
	return nil
}

func names(ident string, record model.Object) bool {
	id, _ := model.ParseUUID(ident)
	return ident != "" && (ident == record.Text("name") || (id != "" && id == record.Text("uuid")))
}

func placeOf(kind schema.Kind, fields model.Object) string {
	return string(kind) + " " + manifest.Record{Kind: kind, Fields: fields}.Label()
}

func (s *Snapshot) problem(place, format string, args ...any) {
	s.Problems = append(s.Problems, manifest.Remark{Place: place, Message: fmt.Sprintf(format, args...)})
}

func (s *Snapshot) note(place, format string, args ...any) {
	s.Notes = append(s.Notes, manifest.Remark{Place: place, Message: fmt.Sprintf(format, args...)})
}

func (s *Snapshot) add(kind schema.Kind, listed model.Object, skip []string) {
	record := manifest.Record{Kind: kind, Place: placeOf(kind, listed)}
	if node := listed.Text("node_uuid"); node != "" {
		number, known := s.numbers[node]
		if !known {
			s.problem(record.Place, "Its node %s is not in Ironic's list. Stop Ironic's clients, and try again.", node)
		}
		if record.Within = number; number == 0 {
			return
		}
	}
	fields := listed.Fields()
	for _, name := range []string{"links", "ports", "portgroups", "states", "volume", "nodes", "driver_internal_info"} {
		delete(fields, name)
	}
	for name, value := range fields {
		if string(value) == `""` {
			fields[name] = json.RawMessage("null")
		}
	}
	if kind == schema.NodeKind {
		if slices.ContainsFunc(skip, func(ident string) bool { return names(ident, listed) }) {
			s.numbers[listed.Text("uuid")] = 0
			s.note(record.Place, "It is skipped, with its parts.")
			return
		}
		if !s.fitNode(record.Place, listed, fields) {
			s.numbers[listed.Text("uuid")] = 0
			return
		}
		s.numbers[listed.Text("uuid")] = len(s.Records) + 1
	}
	for _, guarded := range []string{"driver_info", "properties", "last_error"} {
		if text := cmp.Or(listed.Object(guarded).Text("content"), listed.Object(guarded).Text("redacted_contents"), listed.Text(guarded)); strings.HasPrefix(text, "** ") && strings.Contains(strings.ToLower(text), "redacted") {
			s.problem(record.Place, "Ironic hides its %s from this login. Use that of a system administrator.", guarded)
		}
	}
	record.Fields = model.NewObject(fields)
	s.Records = append(s.Records, record)
}

// fitNode reports whether the node is at rest.
func (s *Snapshot) fitNode(place string, n model.Object, fields map[string]json.RawMessage) bool {
	switch state := lifecycle.State(n.Text("provision_state")); {
	case !state.Known() || state.Passing():
		s.problem(place, "It is in the middle of an operation, in the state %q. Let that end, abort it in Ironic, or leave the node out with --skip.", state)
		return false
	case n.Has("target_power_state"):
		s.problem(place, "Its power is being changed. Wait for that, or leave the node out with --skip.")
		return false
	case state == lifecycle.Rescue || (state.HasWorkload() && n.Text("deploy_interface") == "ramdisk"):
		s.note(place, "It runs from Ironic's boot files, which Ingot does not serve. Restarted, it will not come back as it is.")
	}
	if n.Text("parent_node") == n.Text("uuid") {
		fields["parent_node"] = json.RawMessage("null")
		s.note(place, "Ironic lists it as its own parent, which is a fault of Ironic's. It is imported with no parent.")
	}
	// The server needs these to undo, at the undeploy, what the deploy chose.
	internal := n.Object("driver_internal_info").Fields()
	maps.DeleteFunc(internal, func(key string, _ json.RawMessage) bool {
		return key != "automatic_lessee" && key != "original_deploy_interface"
	})
	fields["driver_internal_info"] = json.RawMessage(model.NewObject(internal).JSON())
	if delete(fields, "console_enabled"); n.Text("console_enabled") == "true" {
		s.note(place, "Its console is not started.")
	}
	for _, name := range []string{"last_error", "maintenance_reason", "protected_reason", "retired_reason"} {
		if text := n.Text(name); len(text) > model.MaxMessage {
			fields[name], _ = json.Marshal(model.Shorten(text, model.MaxMessage)) // A string can always be encoded.
			s.note(place, "Its %s is shortened to %d bytes.", name, model.MaxMessage)
		}
	}
	return true
}
