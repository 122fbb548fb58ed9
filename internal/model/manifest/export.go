package manifest

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// Fleet is nodes with their cabling, as the API lists them in detail.
type Fleet struct{ Nodes, PortGroups, Ports []model.Object }

// maxMemberColumns leaves the rarer keys of a varied fleet in JSON cells.
const maxMemberColumns = 200

// WriteCSV writes a sheet that Read gives back, none of whose cells a
// spreadsheet takes for a formula. Secrets stay masked.
func (f Fleet) WriteCSV(w io.Writer) error {
	groups, ports := groupBy(f.PortGroups, "node_uuid"), groupBy(f.Ports, "node_uuid")
	used := map[column]bool{{field: "name"}: true, {field: "uuid"}: true}
	var table []map[column]string
	for _, node := range f.Nodes {
		row := nodeCells(node, used)
		maps.Copy(row, cablingCells(groups[node.Text("uuid")], ports[node.Text("uuid")]))
		for c := range row {
			used[c] = true
		}
		table = append(table, row)
	}
	columns := slices.SortedFunc(maps.Keys(used), func(a, b column) int {
		if a.field == b.field {
			return strings.Compare(a.key, b.key)
		}
		return slices.Index(headings, a.field) - slices.Index(headings, b.field)
	})
	lines := make([][]string, len(table)+1)
	for _, c := range columns {
		lines[0] = append(lines[0], c.String())
		for i, row := range table {
			lines[i+1] = append(lines[i+1], row[c])
		}
	}
	// Without the mark, Excel reads UTF-8 as its own code page.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	return csv.NewWriter(w).WriteAll(lines)
}

func groupBy(records []model.Object, field string) map[string][]model.Object {
	groups := map[string][]model.Object{}
	for _, record := range records {
		groups[record.Text(field)] = append(groups[record.Text(field)], record)
	}
	return groups
}

var simpleKey = regexp.MustCompile(`^[a-z0-9]+(_[a-z0-9]+)*$`)

func nodeCells(node model.Object, used map[column]bool) map[column]string {
	row, fields := map[column]string{}, node.Fields()
	for _, name := range plainFields {
		switch c, value := (column{field: name}), fields[name]; string(value) {
		case "", "null", `""`, string(nodeDefaults[name]):
		case "true", "false":
			row[c] = string(value)
		default:
			row[c], _ = c.cell(value)
		}
	}
	var traits []string
	if json.Unmarshal(fields["traits"], &traits) == nil && len(traits) > 0 {
		row[column{field: "traits"}] = strings.Join(traits, " ")
	}
	for _, name := range objectFields {
		members := node.Object(name).Fields()
		for _, key := range slices.Sorted(maps.Keys(members)) {
			c := column{name, key}
			if cell, ok := c.cell(members[key]); ok && simpleKey.MatchString(key) && (used[c] || len(used) < maxMemberColumns) {
				row[c], used[c] = cell, true
				delete(members, key)
			}
		}
		if len(members) > 0 {
			row[column{field: name}] = inert(model.NewObject(members).JSON())
		}
	}
	return row
}

// risky matches the start of a formula, also where a spreadsheet that expects
// another delimiter would start a cell, and what a spreadsheet would rewrite.
var risky = regexp.MustCompile(`(^|[;,\t\n])[\s"]*[=+\-@＝＋－＠]|^['#]|^[\d.]+([eE][+-]?\d+)?$`)

// cell returns the text that value reads back from, if there is one.
func (c column) cell(value json.RawMessage) (string, bool) {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		plain := text != "" && text == trim(text) && !risky.MatchString(text) && !strings.ContainsFunc(text, invisible)
		if plain && c.fault(text) == "" && string(c.value(text)) == string(quote(text)) {
			return text, true
		}
	}
	text = inert(string(value))
	return text, text[0] != '-' && c.fault(text) == "" && string(c.value(text)) == text
}

func invisible(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }

// inert escapes, in the strings of compact JSON, whatever could start a formula.
func inert(text string) string {
	var b strings.Builder
	inString, escaped, starts := false, false, false
	for _, r := range text {
		if inString && !escaped && r <= 0xffff && (invisible(r) || (starts && strings.ContainsRune("=+-@＝＋－＠", r))) {
			fmt.Fprintf(&b, `\u%04x`, r)
			starts = false
			continue
		}
		b.WriteRune(r)
		inString = inString != (r == '"' && !escaped)
		escaped = r == '\\' && !escaped
		starts = r == ';' || r == ',' || r == '"' || (starts && unicode.IsSpace(r))
	}
	return b.String()
}

// The fields that are exported, with the values that go without saying. Where a
// record stands tells its node and its group.
var (
	nodeDefaults  = defaultsOf(&schema.Nodes.Info)
	portDefaults  = defaultsOf(&schema.Ports.Info, "uuid", "node_uuid", "portgroup_uuid")
	groupDefaults = defaultsOf(&schema.PortGroups.Info, "node_uuid")
)

func defaultsOf(info *schema.Info, except ...string) map[string]json.RawMessage {
	defaults := map[string]json.RawMessage{}
	for _, f := range info.Described {
		if f.Access&schema.Writable != 0 && f.StandsFor == "" && !slices.Contains(except, f.Name) {
			defaults[f.Name] = f.Default
		}
	}
	return defaults
}

func beyond(usual map[string]json.RawMessage, record model.Object) map[string]json.RawMessage {
	fields := record.Fields()
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
		return usual[name] == nil || string(usual[name]) == string(value)
	})
	return fields
}

func cablingCells(groups, ports []model.Object) map[column]string {
	row, members := map[column]string{}, groupBy(ports, "portgroup_uuid")
	listOf := func(items []string) string { return "[" + strings.Join(items, ",") + "]" }
	var macs, others, bonds []string
	for _, port := range members[""] {
		if fields := beyond(portDefaults, port); len(fields) == 1 {
			macs = append(macs, port.Text("address"))
		} else {
			others = append(others, model.NewObject(fields).JSON())
		}
	}
	for _, group := range groups {
		var inside []string
		for _, port := range members[group.Text("uuid")] {
			inside = append(inside, model.NewObject(beyond(portDefaults, port)).JSON())
		}
		fields := beyond(groupDefaults, group)
		fields["ports"] = json.RawMessage(listOf(inside))
		bonds = append(bonds, model.NewObject(fields).JSON())
	}
	if len(macs) > 0 {
		row[column{field: macColumn}] = strings.Join(macs, " ")
	}
	for field, items := range map[string][]string{"ports": others, "portgroups": bonds} {
		if len(items) > 0 {
			row[column{field: field}] = inert(listOf(items))
		}
	}
	return row
}
