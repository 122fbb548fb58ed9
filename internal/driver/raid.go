package driver

import (
	_ "embed" // for the schema
	"errors"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/ingot-metal/ingot/internal/model"
)

// RAIDPlanner is a RAID interface that takes a target_raid_config.
type RAIDPlanner interface {
	CheckRAID(config model.Object) error
	// LogicalDiskProperties maps each key of a logical disk to a description.
	LogicalDiskProperties() map[string]string
}

// StandardRAID is the RAIDPlanner of an interface that has no rules of its own.
type StandardRAID struct{}

const maxRAIDBytes = 256 << 10

//go:embed raid.schema.json
var raidSchemaText string

var raidSchema = sync.OnceValue(func() *jsonschema.Schema {
	const name = "urn:ingot:raid"
	compiler := jsonschema.NewCompiler()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(raidSchemaText))
	if err == nil {
		err = compiler.AddResource(name, document)
	}
	if err != nil {
		panic("driver: the RAID schema is malformed: " + err.Error())
	}
	return compiler.MustCompile(name)
})

// CheckRAID implements RAIDPlanner.
func (StandardRAID) CheckRAID(config model.Object) error {
	if len(config) > maxRAIDBytes {
		return model.TooLarge.Errorf("The RAID configuration is larger than %d KiB.", maxRAIDBytes>>10)
	}
	// As floats, numbers with huge exponents cost the validator no time.
	var document any
	if config.Decode(&document) != nil {
		return model.Invalid.Errorf("The RAID configuration holds a number that is out of range.")
	}
	if err := raidSchema().Validate(document); err != nil {
		if problem, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			for len(problem.Causes) > 0 {
				problem = problem.Causes[0]
			}
			err = problem
		}
		return model.Invalid.Errorf("The RAID configuration is invalid %s.", model.Shorten(err.Error(), 400))
	}
	var plan struct {
		Disks []struct {
			Root bool `json:"is_root_volume"`
		} `json:"logical_disks"`
	}
	if err := config.Decode(&plan); err != nil {
		return model.Invalid.Errorf("The RAID configuration repeats a key with another type.")
	}
	roots := 0
	for _, disk := range plan.Disks {
		if disk.Root {
			roots++
		}
	}
	if roots > 1 {
		return model.Invalid.Errorf("The RAID configuration has %d root volumes; it may have one.", roots)
	}
	return nil
}

// LogicalDiskProperties implements RAIDPlanner.
func (StandardRAID) LogicalDiskProperties() map[string]string {
	described := map[string]string{}
	for name, property := range raidSchema().Properties["logical_disks"].Items.(*jsonschema.Schema).Properties {
		described[name] = property.Description
	}
	return described
}
