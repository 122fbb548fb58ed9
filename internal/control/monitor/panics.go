package monitor

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/ingot-metal/ingot/internal/model"
)

var errBug = errors.New("a bug in Ingot stopped it; the server's log has the details")

// survive turns a panic into an error, so that one node cannot stop the server.
func (w *Watcher) survive(work func() error, secrets ...string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			w.Log.Error("panic", "panic", model.Redact(fmt.Sprint(cause), secrets...), "stack", string(debug.Stack()))
			err = errBug
		}
	}()
	return work()
}
