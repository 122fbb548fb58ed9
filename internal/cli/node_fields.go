package cli

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
)

type fieldKind int

const (
	textField   fieldKind = iota
	objectField           // Set key by key.
	switchField
)

// A nodeField is a field of a node that create, set and unset have a flag for.
type nodeField struct {
	flag, name string
	kind       fieldKind
	// about completes both "set ..." and "clear ...".
	about string
	// opposite is the flag that turns a switch off, if it has one.
	opposite string
	// later marks what can be set only once the node exists, and required what
	// cannot be unset.
	later, required bool
}

func nodeFields() []nodeField {
	fields := []nodeField{
		{flag: "name", name: "name", about: "the name, which commands take in place of the UUID"},
		{flag: "driver", name: "driver", about: "the hardware type, such as redfish or ipmi", required: true},
		{flag: "driver-info", name: "driver_info", kind: objectField, about: "a setting for reaching the BMC"},
		{flag: "property", name: "properties", kind: objectField, about: "a property of the hardware"},
		{flag: "extra", name: "extra", kind: objectField, about: "a note of your own"},
		{flag: "instance-info", name: "instance_info", kind: objectField, about: "a setting of the deployment"},
		{flag: "resource-class", name: "resource_class", about: "the resource class"},
		{flag: "parent-node", name: "parent_node", about: "the node that this one is part of"},
		{flag: "disable-power-off", name: "disable_power_off", kind: switchField, opposite: "enable-power-off",
			about: "the rule that the machine is never powered off"},
		{flag: "automated-clean", name: "automated_clean", kind: switchField, opposite: "no-automated-clean",
			about: "automated cleaning, in place of the server's default"},
		{flag: "retired", name: "retired", kind: switchField, later: true, about: "the mark that keeps the node from becoming available"},
		{flag: "retired-reason", name: "retired_reason", later: true, about: "the reason for retiring it"},
		{flag: "protected", name: "protected", kind: switchField, later: true, about: "the mark that forbids undeploy, rebuild and delete"},
		{flag: "protected-reason", name: "protected_reason", later: true, about: "the reason for protecting it"},
	}
	for _, kind := range model.InterfaceKinds() {
		name := string(kind)
		fields = append(fields, nodeField{flag: name + "-interface", name: name + "_interface", about: "the choice of " + name + " interface"})
	}
	return fields
}

// addSetFlag adds the flags that give the field a value.
func (f nodeField) addSetFlag(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false // The many interfaces belong at the end.
	switch f.kind {
	case textField:
		flags.String(f.flag, "", "set "+f.about)
	case objectField:
		flags.StringArray(f.flag, nil, "set "+f.about+", as `KEY=VALUE`; repeatable")
	case switchField:
		flags.Bool(f.flag, false, "turn on "+f.about)
		if f.opposite != "" {
			flags.Bool(f.opposite, false, "turn off "+f.about)
			command.MarkFlagsMutuallyExclusive(f.flag, f.opposite)
		}
	}
}

// value returns what the flags set the field to, or nil if they leave it alone.
func (f nodeField) value(command *cobra.Command) (any, error) {
	flags := command.Flags()
	switch {
	case flags.Changed(f.opposite):
		off, err := flags.GetBool(f.opposite)
		return !off, err
	case !flags.Changed(f.flag):
		return nil, nil
	case f.kind == switchField:
		return flags.GetBool(f.flag)
	case f.kind == objectField:
		return parsePairs(f.flag, repeated(command, f.flag))
	}
	text, err := flags.GetString(f.flag)
	if strings.TrimSpace(text) == "" {
		return nil, usagef("--%s is empty", f.flag)
	}
	return text, err
}

// repeated returns the values of a repeatable flag. GetStringArray would take
// them through CSV, which changes line ends.
func repeated(command *cobra.Command, flag string) []string {
	return command.Flags().Lookup(flag).Value.(interface{ GetSlice() []string }).GetSlice()
}

// specFromFlags gathers the fields of a new node.
func specFromFlags(command *cobra.Command) (client.NodeSpec, error) {
	var spec client.NodeSpec
	values := map[string]any{}
	for _, f := range nodeFields() {
		value, err := f.value(command)
		if err != nil {
			return spec, err
		}
		if value != nil {
			values[f.name] = value
		}
	}
	return spec, json.Unmarshal([]byte(model.NewObject(values).JSON()), &spec)
}

// setPatch gathers the changes that the flags of set ask for.
func setPatch(command *cobra.Command) ([]client.PatchOp, error) {
	var patch []client.PatchOp
	for _, f := range nodeFields() {
		value, err := f.value(command)
		if err != nil {
			return nil, err
		}
		if object, ok := value.(model.Object); ok {
			members := object.Fields()
			for _, key := range slices.Sorted(maps.Keys(members)) {
				patch = append(patch, client.Set(members[key], f.name, key))
			}
		} else if value != nil {
			patch = append(patch, client.Set(value, f.name))
		}
	}
	return patch, nil
}

func (f nodeField) addUnsetFlag(command *cobra.Command) {
	command.Flags().SortFlags = false
	switch {
	case f.required:
	case f.kind == objectField:
		command.Flags().StringArray(f.flag, nil, "remove "+f.about+", by its `KEY`; repeatable")
	default:
		command.Flags().Bool(f.flag, false, "clear "+f.about)
	}
}

// unsetPatch gathers the changes that the flags of unset ask for.
func unsetPatch(command *cobra.Command) ([]client.PatchOp, error) {
	var patch []client.PatchOp
	for _, f := range nodeFields() {
		switch {
		case !command.Flags().Changed(f.flag):
		case f.kind == objectField:
			for _, key := range repeated(command, f.flag) {
				if key == "" {
					return nil, usagef("--%s is empty", f.flag)
				}
				patch = append(patch, client.Unset(f.name, key))
			}
		case command.Flags().Lookup(f.flag).Value.String() == "true":
			patch = append(patch, client.Unset(f.name))
		}
	}
	return patch, nil
}
