package inspection

import (
	"strconv"

	"github.com/ingot-metal/ingot/internal/agent/diskhints"
	"github.com/ingot-metal/ingot/internal/model"
)

func sizeOf(disk model.Object) int64 {
	size, _ := strconv.ParseInt(disk.Text("size"), 10, 64) // A disk of no size is of size 0.
	return size
}

// parseHints returns the test that one of the inventory's disks meets all of the hints.
func parseHints(written model.Object) (func(disk model.Object) bool, error) {
	hints, err := diskhints.Parse(written.Fields())
	return func(disk model.Object) bool {
		return len(hints) > 0 && hints.Match(diskhints.Disk{
			Size: sizeOf(disk), Rotational: disk.Text("rotational") == "true",
			Values: func(hint string) []string {
				// An agent may give several serials or names for one disk.
				if values := listOf[string](disk.Raw(hint)); values != nil {
					return values
				}
				return []string{disk.Text(hint)}
			},
		})
	}, err
}
