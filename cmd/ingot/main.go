// Command ingot is the Ingot server and its command line.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/agent/ramdisk"
	"github.com/ingot-metal/ingot/internal/cli"
	"github.com/ingot-metal/ingot/internal/driver/probe"
	"github.com/ingot-metal/ingot/internal/driver/vendors"
	"github.com/ingot-metal/ingot/internal/server"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Execute(ctx, newRoot()))
}

func newRoot() *cobra.Command {
	root := cli.NewWith(cli.Vendors{Options: vendors.Options(), InfoPrefixes: vendors.InfoPrefixes()})
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.AddCommand(server.Command(), ramdisk.Command(), probe.Command())
	root.AddCommand(server.DataCommands()...)
	root.AddCommand(cli.ConfigCommand(server.CheckConfigCommand()))
	return root
}
