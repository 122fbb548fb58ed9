// Package e2e tests the real ingot and ingot-agent programs on QEMU machines.
// The tests need the build tag qemu; docs/testing.md says how to run them.
package e2e
