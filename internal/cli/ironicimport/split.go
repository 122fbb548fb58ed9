package ironicimport

import (
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// A Part is some records that can be checked and stored by themselves.
type Part struct {
	Records []manifest.Record
	// Numbers has the number of each record in the whole import.
	Numbers []int
}

// Split cuts an import into parts of about that many records and bytes. A node
// stays with its parts and its relatives, and each part has the chassis that it needs.
func Split(records []manifest.Record, maxRecords, maxBytes int) []Part {
	byUUID := map[string]int{}
	for i, record := range records {
		if record.Kind == schema.NodeKind || record.Kind == schema.ChassisKind {
			byUUID[record.Fields.Text("uuid")] = i
		}
	}
	families := make([][]int, len(records))
	for i := range records {
		head := headOf(records, byUUID, i)
		families[head] = append(families[head], i)
	}
	var parts []Part
	// placed maps a record's index to its number in the last part.
	var placed map[int]int
	bytes := 0
	place := func(i int) {
		part, record := &parts[len(parts)-1], records[i]
		if placed[i] != 0 {
			return
		}
		record.Within = placed[record.Within-1]
		part.Records, part.Numbers = append(part.Records, record), append(part.Numbers, i+1)
		placed[i], bytes = len(part.Records), bytes+len(record.Fields)
	}
	for _, family := range families {
		if len(family) > 0 && (len(parts) == 0 || len(placed) >= maxRecords || bytes >= maxBytes) {
			parts, placed, bytes = append(parts, Part{}), map[int]int{}, 0
		}
		for _, i := range family {
			if chassis, has := byUUID[records[i].Fields.Text("chassis_uuid")]; has {
				place(chassis)
			}
			place(i)
		}
	}
	return parts
}

// headOf returns the topmost node that a record belongs to, or the record itself.
func headOf(records []manifest.Record, byUUID map[string]int, i int) int {
	if within := records[i].Within; within > 0 {
		i = within - 1
	}
	// The server refuses a deeper family, or one that is a ring.
	const generations = 16
	for range generations {
		parent, has := byUUID[records[i].Fields.Text("parent_node")]
		if !has {
			break
		}
		i = parent
	}
	return i
}
