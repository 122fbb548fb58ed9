// Package stock deploys a stock Debian image, with the commands that a newcomer
// types, to a QEMU machine that enforces Secure Boot. Run it with
// `make test-stock`.
package stock
