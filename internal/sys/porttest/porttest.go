// Package porttest finds ports for servers that must be told theirs before they listen, or on which none must listen.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// The ports lie below those that the kernel hands out, one of which any connection could take meanwhile.
const lowest, count = 20000, 12000

// Free returns a TCP port that no other test gets until this one ends, even in another process.
func Free(t testing.TB) int {
	t.Helper()
	var sockets net.ListenConfig
	for range 100 {
		port := lowest + rand.IntN(count) //nolint:gosec // A port is no secret.
		claim, err := sockets.Listen(t.Context(), "unix", fmt.Sprint("@ingot-test-port-", port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if trial, err := sockets.Listen(t.Context(), "tcp", fmt.Sprint(":", port)); err == nil && trial.Close() == nil {
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}
