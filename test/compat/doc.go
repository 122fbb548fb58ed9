// Package compat tests that Ironic's clients can use Ingot unchanged. The tests
// under the build tag peers need root and the real Ironic (scripts/peers).
package compat
