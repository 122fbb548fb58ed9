package model

// Approval records what a request was found to reach when it was authorised,
// so that the work reaches nothing else.
type Approval struct {
	// CleaningRunbook is the version of the runbook for automated cleaning, or
	// empty if there was none.
	CleaningRunbook string `json:"cleaning_runbook,omitempty"`
	// Children are the child nodes that steps may run on.
	Children []Holding `json:"children,omitempty"`
}

// Holding says whose a node is.
type Holding struct {
	Node   string `json:"node"`
	Owner  string `json:"owner,omitempty"`
	Lessee string `json:"lessee,omitempty"`
}

// Holding returns whose the node is now.
func (n *Node) Holding() Holding { return Holding{Node: n.UUID, Owner: n.Owner, Lessee: n.Lessee} }
