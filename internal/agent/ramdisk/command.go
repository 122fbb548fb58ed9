package ramdisk

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
)

// Command returns the command "ramdisk".
func Command() *cobra.Command {
	var o Options
	build := &cobra.Command{
		Use:   "build",
		Short: "Build the kernel and ramdisk that machines boot",
		Long: "Build " + KernelName + " and " + InitramfsName + " from Debian 13's kernel and firmware, busybox and ingot-agent.\n" +
			"Debian's signed loaders for Secure Boot go beside them, as " + ShimName + " and " + GRUBName + ".\n" +
			"It needs no root. Packages are downloaded once, into the user's cache folder.",
		Example: "  ingot ramdisk build --dir /var/lib/ingot/ramdisk",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			r, err := Build(cmd.Context(), o)
			if err != nil {
				return err
			}
			if f := cmd.Flag("output"); f != nil && f.Value.String() == "json" {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(r)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s and %s (Linux %s, %.1f MB together)\n", r.Kernel, r.Initramfs, r.KernelVersion, float64(r.Size)/1e6)
			return err
		},
	}
	build.Flags().StringVar(&o.Arch, "arch", "amd64", "the machines' architecture: amd64 or arm64")
	build.Flags().StringVar(&o.AgentPath, "agent", "", "the program ingot-agent (default: beside this program, or on PATH)")
	build.Flags().StringVar(&o.KernelDeb, "kernel-deb", "", "a Debian kernel package (default: download linux-image-ARCH's)")
	build.Flags().StringArrayVar(&o.Files, "file", nil, "add a file or folder, as `SOURCE:/TARGET`; repeatable")
	build.Flags().StringArrayVar(&o.Firmware, "firmware", nil, "add firmware from a `folder`, a file or a .deb; repeatable")
	build.Flags().StringArrayVar(&o.Tools, "tool", nil, "add a `program` and its libraries: NAME or PATH on this machine, or PACKAGE:NAME from Debian; repeatable")
	build.Flags().StringArrayVar(&o.Managers, "hardware-manager", nil, "add a hardware manager's `program`; repeatable")
	build.Flags().StringArrayVar(&o.Modules, "module", nil, "add a kernel module by `name`; repeatable")
	build.Flags().StringVar(&o.OutDir, "dir", ".", "the folder to write to")
	cmd := &cobra.Command{Use: "ramdisk", Short: "Work with the agent's ramdisk", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(build)
	return cmd
}
