package model

// AllocationState says how a request for a node has fared.
type AllocationState string

// The states of an allocation. Allocating is never stored: a node is chosen in
// the transaction that creates the allocation.
const (
	Allocating       AllocationState = "allocating"
	AllocationActive AllocationState = "active"
	AllocationError  AllocationState = "error"
)

// Allocation is a request for a node, and the claim on the one it was given.
type Allocation struct {
	Record
	Name, Owner, ResourceClass string
	Traits, Candidates         []string
	State                      AllocationState
	NodeUUID, LastError        string
	Extra                      Object
}
