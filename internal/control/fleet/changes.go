package fleet

import "github.com/ingot-metal/ingot/internal/store"

// changeBacklog is how many changes may wait for a follower before they are dropped.
const changeBacklog = 4096

// Changes collects the changes of nodes until it is closed.
type Changes = store.Subscription

// Follow starts to collect the changes of one node, or of all if nodeUUID is
// empty; with history, the new entries of their history too.
func (f Nodes) Follow(nodeUUID string, history bool) *Changes {
	return f.s.Store.Subscribe(store.Interest{Node: nodeUUID, History: history, Backlog: changeBacklog})
}
