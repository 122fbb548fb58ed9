// Package schema declares each kind of record once: its fields, whose it is,
// the rules that guard it and where it is served. The API, the command line,
// fleet files and inspection rules all read these declarations.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// Kind names a kind of record, in fleet files and in a policy's %(KIND.owner)s.
type Kind string

// Forwarding says which server answers a request about one record.
type Forwarding int

// The zero Forwarding is no choice, which a resource is not allowed.
const (
	// NotForwarded requests need only the database.
	NotForwarded Forwarding = iota + 1
	// ToGroup requests need a node's BMC, or the files and settings of the
	// servers that reach it. Any server of its conductor group answers.
	ToGroup
	// ToConductor requests are answered by the node's own server.
	ToConductor
)

// Info is the part of a declaration that does not depend on the record's type.
type Info struct {
	Kind Kind
	// Noun names one record in a sentence.
	Noun string
	// Path is the collection's. Its last part is also the key of a list.
	Path string
	// Since is the first API version that has the resource. PatchSince and
	// NamedSince are set if patches, or names in place of UUIDs, came later.
	Since, PatchSince, NamedSince int
	// KeyedByName is set if the records have no UUID.
	KeyedByName bool
	// EarlyDetail is set if lists had the parameter detail from the start.
	EarlyDetail bool

	Rules      Rules
	Forwarding Forwarding

	// Brief are the fields of a list without detail; nil means all.
	Brief   []string
	Filters []Filter
	// Unfiltered, if set, gives what a list leaves out unless it is asked.
	Unfiltered func(*Params) []Match

	// Command is zero if the command line has no standard commands for the resource.
	Command Command
	// Apply is nil if a fleet file cannot hold the resource.
	Apply *Apply

	// Described is filled in from the fields.
	Described []FieldInfo
	// hasProject is set if a policy can refer to the record's own owner.
	hasProject bool
}

// Resource is the declaration of one kind of record.
type Resource[T any] struct {
	Info
	Owner  Owner[T]
	Record func(*T) *model.Record
	Fields []Field[T]
	// Defaults, if set, fills a new record.
	Defaults func(*View, *T)
	// links, if set, replaces the usual links to a record.
	links func(*View, *T) []Link
}

// Apply says how the records of a resource take part in a fleet file.
type Apply struct {
	// Key is what they are listed under, and TopLevel whether that may be at
	// the top of a file. Only an import can hold a resource with no Key.
	Key      string
	TopLevel bool
	// Within maps each kind that can hold them to the field that points at it.
	Within map[Kind]string
	// Order places them among the other lists of their holder.
	Order int
	// Unique are the fields that tell records apart, besides uuid.
	Unique []string
}

var declared []*Info

// All lists the declared resources.
func All() []*Info { return slices.Clone(declared) }

// Of returns the declaration of a kind, or nil.
func Of(kind Kind) *Info {
	for _, info := range declared {
		if info.Kind == kind {
			return info
		}
	}
	return nil
}

// declare registers a resource. No program starts if a part is left out, since
// any default would show some records to the wrong project.
func declare[T any](r Resource[T]) *Resource[T] {
	if err := r.check(); err != nil {
		panic(fmt.Sprintf("schema: the resource %q %v", r.Kind, err))
	}
	view := Unrestricted()
	blank := r.New(view)
	for i := range r.Fields {
		f := &r.Fields[i]
		if f.Columns == nil {
			f.Columns = []string{f.Name}
		}
		f.Default = f.Show(nil, view, blank)
		r.Described = append(r.Described, f.FieldInfo)
	}
	r.hasProject = r.Owner.Project != nil
	declared = append(declared, &r.Info)
	return &r
}

func (r *Resource[T]) check() error {
	switch {
	case r.Kind == "" || r.Noun == "" || r.Path == "" || r.Record == nil:
		return errors.New("needs a Kind, a Noun, a Path and a Record")
	case len(r.Fields) == 0:
		return errors.New("has no Fields")
	case !r.Owner.declared:
		return errors.New("has no Owner")
	case r.Forwarding == 0:
		return errors.New("does not say whether it is forwarded")
	case r.Forwarding != NotForwarded && r.Owner.Node == nil:
		return errors.New("is forwarded, but belongs to no node")
	}
	writable := slices.ContainsFunc(r.Fields, func(f Field[T]) bool { return f.Access&Writable != 0 })
	return r.Rules.check(writable, r.Owner.Visible != nil, r.Owner.Project != nil)
}

// Plural is the key under which a list holds its records.
func (i *Info) Plural() string { return i.Path[strings.LastIndex(i.Path, "/")+1:] }

// Named reports whether a name can stand for a record's UUID.
func (i *Info) Named() bool {
	return i.KeyedByName || slices.ContainsFunc(i.Described, func(f FieldInfo) bool { return f.Name == "name" })
}
