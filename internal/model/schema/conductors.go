package schema

import (
	"strconv"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// Conductors are the servers that have used the database.
var Conductors = declare(Resource[model.Conductor]{
	Info: Info{
		Kind: "conductor", Noun: "server", Path: "/v1/conductors", Since: 49, KeyedByName: true,
		Rules:      Rules{List: Rule{"conductor:get", systemReader}, Get: Rule{"conductor:get", systemReader}},
		Forwarding: NotForwarded,
		Brief:      []string{"hostname", "conductor_group", "alive"},
		Command: Command{
			Summary: "Look at the servers",
			Words:   "conductor", Arg: "HOST", Sample: "server1", Plural: "servers", Columns: "hostname conductor_group alive",
		},
	},
	Owner:  ownedBySystem[model.Conductor](),
	Record: func(c *model.Conductor) *model.Record { return &c.Record },
	Fields: []Field[model.Conductor]{
		textField("hostname", 0, func(c *model.Conductor) *string { return &c.UUID }).storedIn("uuid"),
		timeField("created_at", func(c *model.Conductor) *time.Time { return &c.CreatedAt }),
		timeField("updated_at", func(c *model.Conductor) *time.Time { return &c.UpdatedAt }),
		derivedField("conductor_group", String, func(b []byte, _ *View, c *model.Conductor) []byte { return AppendText(b, c.Group) }),
		derivedField("alive", Boolean, showAlive).storedIn("alive_until"),
		listField("drivers", func(c *model.Conductor) *[]string { return &c.Drivers }),
	},
})

func showAlive(b []byte, _ *View, c *model.Conductor) []byte {
	return strconv.AppendBool(b, time.Now().Before(c.AliveUntil))
}
