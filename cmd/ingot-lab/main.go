// Command ingot-lab runs Ingot against two virtual machines on a private
// network: `demo` takes them through their whole life, and `up` leaves them
// for a person to try.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/lab"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	status, err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ingot-lab:", err)
		status = 1
	}
	os.Exit(status)
}

// run is called twice: on the host, where each command prepares and then
// isolates itself, and in the private network, where it does its work.
func run(ctx context.Context) (status int, err error) {
	var binDir, buildDir, listen string
	var demoMachines, upMachines machineFlags
	root := &cobra.Command{
		Use:               "ingot-lab",
		Short:             "Run Ingot against virtual machines, without root",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().StringVar(&binDir, "bin", "bin", "folder with static builds of ingot and ingot-agent")
	root.PersistentFlags().StringVar(&buildDir, "dir", "build", "folder for the lab's files, which go in a subfolder named after the command")

	demoCommand := &cobra.Command{
		Use:   "demo",
		Short: "Take two machines from enrolment to a booted image and back to erased",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			w, err := newWorkspace(binDir, buildDir, "demo")
			if err != nil {
				return err
			}
			specs, err := demoMachines.specs(ctx)
			if err != nil {
				return err
			}
			if lab.Isolated() {
				return w.withLab(ctx, specs, demo)
			}
			status, err = w.enter(ctx)
			return err
		},
	}
	upCommand := &cobra.Command{
		Use:   "up",
		Short: "Start Ingot and two machines, and leave them running until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			w, err := newWorkspace(binDir, buildDir, "up")
			if err != nil {
				return err
			}
			specs, err := upMachines.specs(ctx)
			if err != nil {
				return err
			}
			if lab.Isolated() {
				return w.withLab(ctx, specs, func(ctx context.Context, l *lab.Lab) error { return w.up(ctx, l, upMachines.image) })
			}
			sockets, err := hostSockets(listen, len(specs))
			if err != nil {
				return err
			}
			status, err = w.enter(ctx, sockets...)
			return err
		},
	}
	upCommand.Flags().StringVar(&listen, "listen", "127.0.0.1:6385", "loopback address of this computer for the lab's API")
	const secureBootHelp = "give the UEFI machine firmware that enforces Microsoft's Secure Boot keys"
	demoCommand.Flags().BoolVar(&demoMachines.secureBoot, "secure-boot", true, secureBootHelp)
	upCommand.Flags().BoolVar(&upMachines.secureBoot, "secure-boot", false, secureBootHelp)
	upCommand.Flags().StringVar(&upMachines.image, "image", "", "a disk image `file` of yours, for which the machines are sized and the commands are printed")
	upCommand.Flags().StringVar(&upMachines.diskSize, "disk-size", "", "the `size` of each disk, such as 4GiB (default 128MiB, or 1GiB more than --image)")

	root.AddCommand(demoCommand, upCommand)
	err = root.Execute()
	return status, err
}
