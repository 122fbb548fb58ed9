package store

import (
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

func recordColumns[T any](record func(*T) *model.Record) []column[T] {
	return []column[T]{
		number("id", func(t *T) *int64 { return &record(t).ID }),
		required(text("uuid", func(t *T) *string { return &record(t).UUID })),
		required(stamp("created_at", func(t *T) *time.Time { return &record(t).CreatedAt })),
		stamp("updated_at", func(t *T) *time.Time { return &record(t).UpdatedAt }),
	}
}

// Ports is the table of ports.
var Ports = audited(large(newTable("ports", "Port", func(p *model.Port) *model.Record { return &p.Record },
	required(text("address", func(p *model.Port) *string { return &p.Address })),
	text("node_uuid", func(p *model.Port) *string { return &p.NodeUUID }),
	text("portgroup_uuid", func(p *model.Port) *string { return &p.PortGroupUUID }),
	text("name", func(p *model.Port) *string { return &p.Name }),
	text("description", func(p *model.Port) *string { return &p.Description }),
	text("vendor", func(p *model.Port) *string { return &p.Vendor }),
	text("category", func(p *model.Port) *string { return &p.Category }),
	text("physical_network", func(p *model.Port) *string { return &p.PhysicalNetwork }),
	flag("pxe_enabled", func(p *model.Port) *bool { return &p.PXEEnabled }),
	flag("is_smartnic", func(p *model.Port) *bool { return &p.SmartNIC }),
	flag("available_for_dynamic_portgroup", func(p *model.Port) *bool { return &p.ForDynamicPortGroup }),
	object("extra", func(p *model.Port) *model.Object { return &p.Extra }),
	object("internal_info", func(p *model.Port) *model.Object { return &p.InternalInfo }),
	object("local_link_connection", func(p *model.Port) *model.Object { return &p.LocalLinkConnection }),
), "address"))

// Runbooks is the table of runbooks. Their steps are sealed, since arguments
// may be passwords, and are read in clear.
var Runbooks = audited(newTable("runbooks", "Runbook", func(r *model.Runbook) *model.Record { return &r.Record },
	text("name", func(r *model.Runbook) *string { return &r.Name }),
	text("description", func(r *model.Runbook) *string { return &r.Description }),
	text("owner", func(r *model.Runbook) *string { return &r.Owner }),
	flag("public", func(r *model.Runbook) *bool { return &r.Public }),
	flag("disable_ramdisk", func(r *model.Runbook) *bool { return &r.DisableRamdisk }),
	encoded("traits", func(r *model.Runbook) *[]string { return &r.Traits }),
	sealed(encoded("steps", func(r *model.Runbook) *[]model.Step { return &r.Steps })),
	object("extra", func(r *model.Runbook) *model.Object { return &r.Extra }),
))

// DeployTemplates is the table of deploy templates, sealed as Runbooks is.
var DeployTemplates = audited(newTable("deploy_templates", "Deploy template", func(d *model.DeployTemplate) *model.Record { return &d.Record },
	text("name", func(d *model.DeployTemplate) *string { return &d.Name }),
	sealed(encoded("steps", func(d *model.DeployTemplate) *[]model.Step { return &d.Steps })),
	object("extra", func(d *model.DeployTemplate) *model.Object { return &d.Extra }),
))
