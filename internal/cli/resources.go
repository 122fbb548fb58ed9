package cli

import (
	"cmp"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

const (
	nodesPath       = "/v1/nodes"
	allocationsPath = "/v1/allocations"
)

// resources lists every collection but the nodes.
func resources() []resource {
	// These two are not stored, so they have no declaration.
	all := []resource{{
		words: "driver", summary: "Look at the hardware types", arg: "DRIVER", sample: "redfish", plural: "hardware types",
		path: "/v1/drivers", columns: "name hosts", unpaged: true,
	}, {
		words: "shard", summary: "Count the nodes in each shard", plural: "shards",
		path: "/v1/shards", columns: "name count", noDetail: true, unpaged: true,
	}}
	for _, info := range schema.All() {
		if info.Command.Words != "" && info.Kind != schema.NodeKind {
			all = append(all, declaredResource(info))
		}
	}
	return all
}

func nodeResource() resource { return declaredResource(&schema.Nodes.Info) }

// declaredResource takes the commands and flags of a resource from its declaration.
func declaredResource(info *schema.Info) resource {
	c := info.Command
	r := resource{
		words: c.Words, summary: c.Summary, arg: c.Arg, sample: c.Sample, plural: c.Plural, path: info.Path,
		columns: c.Columns, creating: c.Creating, setting: c.Setting, noDetail: info.Brief == nil,
	}
	for _, described := range info.Described {
		for _, flag := range described.Flags {
			access := cmp.Or(flag.Only, described.Access)
			f := declaredField(described.Name, flag)
			f.required = described.Required
			f.later = access&schema.OnCreate == 0
			f.fixed = access&schema.OnPatch == 0
			if described.Name == c.First {
				r.first = f
				f.later = true
			}
			r.fields = append(r.fields, f)
		}
	}
	for _, filter := range info.Filters {
		if filter.Flag.Name != "" {
			r.filters = append(r.filters, declaredField(filter.Name, filter.Flag))
		}
	}
	return r
}

func declaredField(name string, flag schema.Flag) field {
	f := field{flag: flag.Name, name: name, kind: flag.Input, about: flag.About, opposite: flag.Opposite, kept: flag.Kept}
	if flag.Refers != "" {
		f.refers = schema.Of(flag.Refers).Path
	}
	return f
}
