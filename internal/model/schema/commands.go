package schema

import (
	"cmp"
	"strings"
)

// Command is the wording of a resource's commands: list, show, create, set, unset and delete.
type Command struct {
	// Words lead to the commands, Arg stands for one record in their usage, and
	// Sample names one in their examples.
	Words, Arg, Sample string
	// Summary describes the commands as a whole, and Plural names several records in a sentence.
	Summary, Plural string
	// Columns are the fields that a list shows, with spaces between them.
	Columns string
	// First is the field that create takes as its argument, if any.
	First string
	// Creating and Setting are the flags of the examples. A resource without
	// Setting can only be read, and one without Creating has no command create.
	Creating, Setting string
}

const sampleUUID = "0c7e4b1e-5c0f-4d5b-9d0a-3f6d2f1a7b42"

// Input says how a flag is written, and what is sent for it.
type Input int

// The ways to write a flag.
const (
	TextInput     Input = iota
	PairsInput          // KEY=VALUE, set key by key.
	SwitchInput         // No value.
	TruthInput          // true or false.
	NumberInput         // A whole number.
	ListInput           // Repeatable.
	MACInput            // Any common spelling.
	DocumentInput       // JSON or YAML: text, a file or standard input.
	StepsInput          // A document of steps.
	OrderedInput        // Steps that run as listed, unless they have an order.
)

// Flag gives a field or a filter on the command line.
type Flag struct {
	// Name is by default the API's, with hyphens.
	Name string
	// About is a noun phrase, or for a filter a whole phrase. A word in
	// backquotes stands for the value in the usage.
	About string
	// Input is by default what suits the field.
	Input Input
	// Opposite is the flag that turns a switch off, if it has one.
	Opposite string
	// Refers is the kind of record among which a name is looked up, for its UUID.
	Refers Kind
	// Only, if set, keeps the flag to create (OnCreate), or to set and unset (OnPatch).
	Only Access
	// Kept fields cannot be unset.
	Kept bool
}

func (f Flag) completed(name string, input Input) Flag {
	f.Name = cmp.Or(f.Name, strings.ReplaceAll(name, "_", "-"))
	f.Input = cmp.Or(f.Input, input)
	return f
}

// flag gives the field the usual flag.
func (f Field[T]) flag(about string) Field[T] { return f.flagged(Flag{About: about}) }

func (f Field[T]) flagged(flags ...Flag) Field[T] {
	for _, flag := range flags {
		f.Flags = append(f.Flags, flag.completed(f.Name, f.input))
	}
	return f
}

// flag gives the filter the usual flag.
func (f Filter) flag(about string) Filter { return f.flagged(Flag{About: about}) }

func (f Filter) flagged(flag Flag) Filter {
	f.Flag = flag.completed(f.Name, f.input)
	return f
}
