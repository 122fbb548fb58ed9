package ironicimport

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// identities are the fields by which a record of a file can name one of Ironic's.
var identities = []string{"uuid", "name", "address", "connector_id", "volume_id"}

// Amend lays the records of a file over Ironic's: the secrets that Ironic
// masks, and any setting that is to differ in Ingot. The file cannot give a
// state, since that would be a way around cleaning.
func (s *Snapshot) Amend(file string, records []manifest.Record) {
	type key struct {
		kind         schema.Kind
		field, value string
	}
	index := map[key][]int{}
	for i, record := range s.Records {
		for _, field := range identities {
			k := key{record.Kind, field, record.Fields.Text(field)}
			index[k] = append(index[k], i)
		}
	}
	for _, record := range records {
		place := file + ": " + record.Place
		named := slices.IndexFunc(identities, record.Fields.Has)
		if named < 0 {
			s.problem(place, "The %s needs a uuid or a name.", record.Kind)
			continue
		}
		field, value := identities[named], record.Fields.Text(identities[named])
		id, _ := model.ParseUUID(value)
		switch found := index[key{record.Kind, field, cmp.Or(id, value)}]; {
		case len(found) == 0:
			s.note(place, "No %s %s is being imported, so this is not used.", record.Kind, model.Shorten(value, 80))
		case len(found) > 1:
			s.problem(place, "Several records have this %s. Give the uuid.", field)
		case slices.ContainsFunc([]string{"provision_state", "target_provision_state", "power_state", "state"}, func(name string) bool { return record.Fields.Fields()[name] != nil }):
			s.problem(place, "A state can only come from Ironic.")
		default:
			target := &s.Records[found[0]]
			target.Fields = overlay(target.Fields, record.Fields.Without(field))
		}
	}
}

func overlay(base, over model.Object) model.Object {
	fields := base.Fields()
	for name, value := range over.Fields() {
		if value[0] == '{' {
			members := base.Object(name).Fields()
			maps.Copy(members, over.Object(name).Fields())
			maps.DeleteFunc(members, func(key string, member json.RawMessage) bool {
				return string(member) == "null" && base.Object(name).Has(key)
			})
			value = json.RawMessage(model.NewObject(members).JSON())
		}
		fields[name] = value
	}
	return model.NewObject(fields)
}
