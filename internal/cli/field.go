package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// A field is a member of a record, a body or a query that has a flag.
type field struct {
	// name is the API's, if that is not the flag with underscores.
	flag, name string
	kind       schema.Input
	// about is a noun phrase, or for a filter a whole phrase.
	about string
	// opposite is the flag that turns a switch off, if it has one.
	opposite string
	// refers is the collection in which a name is looked up, for its UUID.
	refers string
	// later marks what can be set only once the record exists, and fixed what
	// only when it is made. What is required or kept cannot be unset.
	later, fixed, required, kept bool
}

func (f field) key() string {
	if f.name != "" {
		return f.name
	}
	return strings.ReplaceAll(f.flag, "-", "_")
}

// addFlag adds the flags that give the field a value.
func (f field) addFlag(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false // A table has the most used first.
	switch f.kind {
	case schema.TextInput, schema.MACInput:
		flags.String(f.flag, "", f.about)
	case schema.NumberInput:
		flags.String(f.flag, "", f.about+", a `NUMBER`")
	case schema.TruthInput:
		flags.String(f.flag, "", f.about+": `true|false`")
	case schema.DocumentInput, schema.StepsInput, schema.OrderedInput:
		flags.String(f.flag, "", f.about+": `JSON` or YAML, as text, a file, or - for standard input")
	case schema.PairsInput:
		flags.StringArray(f.flag, nil, f.about+", as `KEY=VALUE`; repeatable")
	case schema.ListInput:
		flags.StringArray(f.flag, nil, f.about+", by `NAME`; repeatable")
	case schema.SwitchInput:
		flags.Bool(f.flag, false, f.about)
		if f.opposite != "" {
			flags.Bool(f.opposite, false, "the opposite of --"+f.flag)
			command.MarkFlagsMutuallyExclusive(f.flag, f.opposite)
		}
	}
}

// value returns what the flags set the field to, or nil if they leave it alone.
func (f field) value(command *cobra.Command) (any, error) {
	flags := command.Flags()
	switch {
	case flags.Changed(f.opposite):
		off, err := flags.GetBool(f.opposite)
		return !off, err
	case !flags.Changed(f.flag):
		return nil, nil
	case f.kind == schema.SwitchInput:
		return flags.GetBool(f.flag)
	case f.kind == schema.PairsInput:
		return parsePairs(f.flag, repeated(command, f.flag))
	case f.kind == schema.ListInput:
		return repeated(command, f.flag), nil
	}
	return f.parse(command, flags.Lookup(f.flag).Value.String())
}

func (f field) parse(command *cobra.Command, text string) (value any, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, usagef("--%s is empty", f.flag)
	}
	switch f.kind {
	case schema.MACInput:
		return parseMAC(text)
	case schema.StepsInput, schema.OrderedInput:
		steps, err := readSteps(f.flag, text, command.InOrStdin())
		// The API demands an order on every step of a runbook, but a list already has one.
		if f.kind == schema.OrderedInput && !slices.ContainsFunc(steps, func(step client.Step) bool { return step.Order != nil }) {
			for i := range steps {
				steps[i].Order = new(i + 1)
			}
		}
		return steps, err
	case schema.TruthInput:
		value, err = model.ParseBool(text)
	case schema.NumberInput:
		if value, err = strconv.Atoi(text); err != nil {
			return nil, usagef("--%s takes a whole number", f.flag)
		}
	case schema.DocumentInput:
		var data []byte
		if data, err = readArgument(text, command.InOrStdin(), maxDocument); err == nil {
			value, err = toJSON(data)
		}
	default:
		value = text
	}
	if err != nil {
		return nil, usagef("--%s: %w", f.flag, err)
	}
	return value, nil
}

// repeated returns the values of a repeatable flag. GetStringArray would take
// them through CSV, which changes line ends.
func repeated(command *cobra.Command, flag string) []string {
	return command.Flags().Lookup(flag).Value.(interface{ GetSlice() []string }).GetSlice()
}

// values gathers what the flags say, by the API's names. It asks the server
// nothing until all of them are known to be well formed.
func (s *session) values(ctx context.Context, fields []field) (map[string]any, error) {
	values := map[string]any{}
	for _, f := range fields {
		if value, err := f.value(s.command); err != nil {
			return nil, err
		} else if value != nil {
			values[f.key()] = value
		}
	}
	for _, f := range fields {
		if name, given := values[f.key()].(string); given && f.refers != "" {
			record, err := s.get(ctx, f.refers+"/"+client.Segment(name))
			if err != nil {
				return nil, err
			}
			values[f.key()] = model.Object(record).Text("uuid")
		}
	}
	return values, nil
}

// setPatch gathers the changes that the flags of set ask for.
func (s *session) setPatch(ctx context.Context, fields []field) (patch []client.PatchOp, _ error) {
	values, err := s.values(ctx, fields)
	for _, f := range fields {
		switch value := values[f.key()].(type) {
		case nil:
		case model.Object:
			members := value.Fields()
			for _, key := range slices.Sorted(maps.Keys(members)) {
				patch = append(patch, client.Set(members[key], f.key(), key))
			}
		default:
			patch = append(patch, client.Set(value, f.key()))
		}
	}
	return patch, err
}

func (f field) addUnsetFlag(command *cobra.Command) {
	command.Flags().SortFlags = false
	switch {
	case f.required || f.kept:
	case f.kind == schema.PairsInput:
		command.Flags().StringArray(f.flag, nil, "remove "+f.about+", by its `KEY`; repeatable")
	default:
		command.Flags().Bool(f.flag, false, "clear "+f.about)
	}
}

// unsetPatch gathers the changes that the flags of unset ask for.
func (s *session) unsetPatch(_ context.Context, fields []field) (patch []client.PatchOp, _ error) {
	flags := s.command.Flags()
	for _, f := range fields {
		switch {
		case !flags.Changed(f.flag):
		case f.kind == schema.PairsInput:
			for _, key := range repeated(s.command, f.flag) {
				if key == "" {
					return nil, usagef("--%s is empty", f.flag)
				}
				patch = append(patch, client.Unset(f.key(), key))
			}
		case flags.Lookup(f.flag).Value.String() == "true":
			patch = append(patch, client.Unset(f.key()))
		}
	}
	return patch, nil
}

// parseMAC takes colons, hyphens, Cisco's dots or bare digits, and returns the API's spelling.
func parseMAC(text string) (string, error) {
	mac, err := model.ParseMAC(text)
	if err != nil {
		return "", usagef("%q is not a MAC address such as 52:54:00:12:34:56", text)
	}
	return mac, nil
}
