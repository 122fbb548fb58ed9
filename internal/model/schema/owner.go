package schema

import "github.com/ingot-metal/ingot/internal/model"

// Target is whose record a request is about, as a policy rule sees it.
type Target struct {
	NodeOwner, NodeLessee string
	// Owner is the project that has a record of the given Kind.
	Kind  Kind
	Owner string
}

// NodeTarget is the Target of a node.
func NodeTarget(n *model.Node) Target { return Target{NodeOwner: n.Owner, NodeLessee: n.Lessee} }

// Owner says whose the records of a resource are. To a project, another
// project's record does not exist.
type Owner[T any] struct {
	declared bool
	// Visible selects the records that a project may list. It is nil if they
	// belong to no project.
	Visible func(project string) Match
	// Node is set if a record is its node's, and gives that node's UUID.
	// Otherwise Target says whose a record is.
	Node   func(*T) *string
	Target func(*T) Target
	// Project is set if a record has an owner of its own.
	Project func(*T) *string
	// Public, if set, tells the records that every project may read.
	Public func(*T) bool
}

// ownedBySystem is for records that no project has. Their rules alone decide.
func ownedBySystem[T any]() Owner[T] {
	return Owner[T]{declared: true, Target: func(*T) Target { return Target{} }}
}

// ownedByProject is for records with a column owner.
func ownedByProject[T any](kind Kind, owner func(*T) *string) Owner[T] {
	return Owner[T]{
		declared: true,
		Project:  owner,
		Target:   func(rec *T) Target { return Target{Kind: kind, Owner: *owner(rec)} },
		Visible:  func(project string) Match { return In("owner", project) },
	}
}

// unlessPublic opens the records with the flag public to every project.
func (o Owner[T]) unlessPublic(public func(*T) bool) Owner[T] {
	owned := o.Visible
	o.Public = public
	o.Visible = func(project string) Match { return AnyOf(owned(project), IsTrue("public", true)) }
	return o
}

// ownedOrLeased is for records with the columns owner and lessee.
func ownedOrLeased[T any](target func(*T) Target) Owner[T] {
	return Owner[T]{declared: true, Target: target, Visible: heldBy}
}

// ownedByNode is for records with a column node_uuid.
func ownedByNode[T any](node func(*T) *string) Owner[T] {
	return Owner[T]{declared: true, Node: node, Visible: func(project string) Match { return OfNode(heldBy(project)) }}
}

func heldBy(project string) Match { return AnyOf(In("owner", project), In("lessee", project)) }

// HasOwner reports whether a policy may refer to %(KIND.owner)s.
func HasOwner(kind Kind) bool {
	info := Of(kind)
	return info != nil && info.hasProject
}
