package raid

import (
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Named returns the array of that name.
func Named(arrays []Array, name string) (Array, bool) {
	i := slices.IndexFunc(arrays, func(a Array) bool { return a.Name == name })
	if i < 0 {
		return Array{}, false
	}
	return arrays[i], true
}

// RootVolume picks the volume that takes the image: the one marked as root,
// else the first that the root device hints match, else, with no hints, the
// first. One that is marked as not root is never picked.
func RootVolume(volumes []proto.Volume, arrays []Array, policy hardware.Policy) (proto.Volume, bool) {
	for _, v := range volumes {
		if v.Root != nil && *v.Root {
			return v, true
		}
	}
	for _, v := range volumes {
		var asDisk hardware.Disk
		asDisk.Name = fmt.Sprintf("/dev/md%d", v.Index)
		if array, ok := Named(arrays, v.Name); ok {
			asDisk.Size = array.size()
		}
		if v.Root == nil && (!policy.Hinted() || policy.Names(asDisk)) {
			return v, true
		}
	}
	return proto.Volume{}, false
}

// size is what the array holds, to within its members' superblocks.
func (a Array) size() int64 {
	return a.Members[0].Size * int64(map[int]int{0: a.disks, 1: 1, 5: a.disks - 1, 6: a.disks - 2, 10: a.disks / 2}[a.level])
}
