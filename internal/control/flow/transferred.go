package flow

import (
	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/model"
)

// Transferred returns how far the agent last said that it had come with the
// operation's step, or nil.
func Transferred(op *model.Operation) *proto.Progress {
	var mark commandCheckpoint
	if op.Checkpoint.Decode(&mark) != nil || mark.ID == "" {
		return nil
	}
	return mark.Progress
}
