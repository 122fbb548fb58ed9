package store

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// cacheBytes bounds the cache: some 2,500 nodes of the usual size.
	cacheBytes = 8 << 20
	// nodeOverhead is what a node takes besides its open-ended fields.
	nodeOverhead = 1800
	cacheStripes = 256
)

// nodeCache holds nodes that were lately fetched one at a time, as polling
// clients and heartbeats do. It needs every write to pass through this process,
// so a store that other servers share has none.
//
// A write drops its node before the statement runs, and keeps it out until the
// transaction has ended. What the cache holds is so always what is committed,
// and what any open transaction would read too.
type nodeCache struct {
	mu             sync.Mutex
	byUUID, byName map[string]*model.Node
	size           int
	// writing counts the open transactions that have written each node.
	writing map[string]int
	// clock counts the writes that have ended; ended has the latest of each stripe.
	clock uint64
	ended [cacheStripes]uint64
	seed  maphash.Seed
}

func newNodeCache() *nodeCache {
	return &nodeCache{byUUID: map[string]*model.Node{}, byName: map[string]*model.Node{}, writing: map[string]int{}, seed: maphash.MakeSeed()}
}

// fetch returns a node by UUID or name, from the cache or else from read.
func (c *nodeCache) fetch(r Reader, column, value string, read func() (*model.Node, error)) (*model.Node, error) {
	c.mu.Lock()
	held, began := c.byUUID[value], c.clock
	if column == "name" {
		held = c.byName[value]
	}
	c.mu.Unlock()
	if held != nil {
		return detached(held), nil
	}
	n, err := read()
	// A transaction mostly fetches what it is about to write.
	if err == nil && !r.locking {
		c.keep(detached(n), began)
	}
	return n, err
}

// keep takes a node whose read began at the given time, unless it may have been
// written since.
func (c *nodeCache) keep(n *model.Node, began uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writing[n.UUID] > 0 || *c.stripe(n.UUID) > began || weight(n) > cacheBytes/64 {
		return
	}
	c.drop(n.UUID)
	// A map's order is random, which spares the bookkeeping of a better choice.
	for c.size += weight(n); c.size > cacheBytes; {
		for victim := range c.byUUID {
			c.drop(victim)
			break
		}
	}
	if c.byUUID[n.UUID] = n; n.Name != "" {
		c.byName[n.Name] = n
	}
}

func (c *nodeCache) stripe(uuid string) *uint64 {
	return &c.ended[maphash.String(c.seed, uuid)%cacheStripes]
}

func (c *nodeCache) drop(uuid string) {
	if n := c.byUUID[uuid]; n != nil {
		delete(c.byUUID, uuid)
		delete(c.byName, n.Name)
		c.size -= weight(n)
	}
}

func (c *nodeCache) beginWrite(uuid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(uuid)
	c.writing[uuid]++
}

func (c *nodeCache) endWrites(uuids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	for _, uuid := range uuids {
		if c.writing[uuid]--; c.writing[uuid] == 0 {
			delete(c.writing, uuid)
		}
		*c.stripe(uuid) = c.clock
	}
}

func (c *nodeCache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byUUID, c.byName, c.size = map[string]*model.Node{}, map[string]*model.Node{}, 0
}

// writes must come before any statement that changes a record.
func (tx *Tx) writes(rec any) {
	if n, isNode := rec.(*model.Node); isNode && tx.store.cache != nil {
		tx.store.cache.beginWrite(n.UUID)
		tx.written = append(tx.written, n.UUID)
	}
}

// detached returns a copy that shares nothing which can be changed.
func detached(n *model.Node) *model.Node {
	c := *n
	c.Traits, c.VIFs = slices.Clone(n.Traits), slices.Clone(n.VIFs)
	for _, flag := range [...]**bool{&c.AutomatedClean, &c.SecureBoot} {
		if *flag != nil {
			*flag = new(**flag)
		}
	}
	return &c
}

func weight(n *model.Node) int {
	size := nodeOverhead + len(n.Description) + len(n.LastError) + len(n.MaintenanceReason) + 2*len(n.Agent.Certificate) + 128*(len(n.Traits)+len(n.VIFs))
	for _, o := range [...]model.Object{
		n.DriverInfo, n.InstanceInfo, n.Properties, n.Extra, n.NetworkData, n.RAIDConfig, n.TargetRAIDConfig,
		n.Progress, n.CleanStep, n.DeployStep, n.ServiceStep, n.Boot.Payload.NetworkData,
	} {
		size += len(o)
	}
	return size
}
