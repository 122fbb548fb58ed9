package schema

import (
	"strconv"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

var readHistory = Rule{"node:history:get", ownerReader}

// History is what has happened to a node. It is listed only below its node.
var History = declare(Resource[model.Event]{
	Info: Info{
		Kind: "history", Noun: "history entry", Path: "/v1/nodes/{ident}/history", Since: 78,
		Rules:      Rules{List: readHistory, ListAll: readHistory, Get: readHistory},
		Forwarding: NotForwarded,
		Brief:      []string{"uuid", "created_at", "severity", "event"},
	},
	Owner:  ownedByNode(func(e *model.Event) *string { return &e.NodeUUID }),
	Record: func(e *model.Event) *model.Record { return &e.Record },
	Fields: []Field[model.Event]{
		uuidField("uuid", func(e *model.Event) *string { return &e.UUID }),
		timeField("created_at", func(e *model.Event) *time.Time { return &e.CreatedAt }),
		textField("severity", 0, func(e *model.Event) *model.Severity { return &e.Severity }),
		textField("event_type", 0, func(e *model.Event) *string { return &e.Type }),
		textField("event", 0, func(e *model.Event) *string { return &e.Text }),
		textField("conductor", 0, func(e *model.Event) *string { return &e.Host }),
		textField("user", 0, func(e *model.Event) *string { return &e.Actor.User }).storedIn("user_name"),
		textField("project", 0, func(e *model.Event) *string { return &e.Actor.Project }).from(113),
		textField("state", 0, func(e *model.Event) *lifecycle.State { return &e.State }).from(115),
		textField("target_provision_state", 0, func(e *model.Event) *lifecycle.State { return &e.TargetState }).from(115),
		derivedField("duration_seconds", Integer, showDuration).from(115).storedIn("duration"),
	},
	links: func(v *View, e *model.Event) []Link { return v.SelfLink("/v1/nodes/" + v.Ident + "/history/" + e.UUID) },
})

func showDuration(b []byte, _ *View, e *model.Event) []byte {
	if e.Duration == 0 {
		return append(b, Null...)
	}
	return strconv.AppendInt(b, int64(e.Duration.Round(time.Second).Seconds()), 10)
}
