package server

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/driver/vendors"
	"github.com/ingot-metal/ingot/internal/model/config"
)

type serveFlags struct {
	files                     []string
	listen, dataDir, database string
	dhcpInterface, dhcpRange  string
	bootAddress, ramdiskDir   string
	generateLogin             bool
}

// Command returns `ingot serve`.
func Command() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the server: the API, the engine and, if asked, network boot",
		Example: `  ingot serve --data-dir ./data
  ingot serve --data-dir /var/lib/ingot --dhcp-interface eth1 --dhcp-range 192.0.2.50-192.0.2.99`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			c, warnings, err := config.Load(f.files, os.Environ(), vendors.Options()...)
			if err != nil {
				return err
			}
			if err := f.override(c); err != nil {
				return err
			}
			level := slog.LevelInfo
			if c.Default.Debug {
				level = slog.LevelDebug
			}
			var handler slog.Handler = slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: level})
			if wantsJSON(command) {
				handler = slog.NewJSONHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: level})
			}
			log := slog.New(handler)
			for _, warning := range warnings {
				log.Warn(warning)
			}
			s, err := New(command.Context(), Options{Config: c, Log: log})
			if err != nil {
				return err
			}
			return s.Run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.listen, "listen", "", "the API's `HOST:PORT` (default 127.0.0.1:6385)")
	f.addData(command)
	flags.BoolVar(&f.generateLogin, "generate-login", false, "ask for a login, and make the user admin at the first start")
	flags.StringVar(&f.dhcpInterface, "dhcp-interface", "", "serve DHCP and boot files on this network `interface`")
	flags.StringVar(&f.dhcpRange, "dhcp-range", "", "the addresses to lease, as `FIRST-LAST`")
	flags.StringVar(&f.bootAddress, "boot-address", "", "serve boot files on this `address`, and leave DHCP to another server")
	flags.StringVar(&f.ramdiskDir, "ramdisk-dir", "", "the `folder` of the agent's kernel and ramdisk (default: ramdisk in the data folder)")
	return command
}

func wantsJSON(command *cobra.Command) bool {
	output := command.Flag("output")
	return output != nil && output.Value.String() == "json"
}

// addData adds the flags that say where the database and the keys are.
func (f *serveFlags) addData(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.dataDir, "data-dir", "", "the `folder` for the database and keys")
	flags.StringArrayVar(&f.files, "config-file", nil, "a `file` in the format of ironic.conf; later ones win")
	flags.StringVar(&f.database, "database", "", "a sqlite:/// or postgres:// `URL` (default: SQLite in the data folder)")
}

// override lets the flags win over files and the environment.
func (f serveFlags) override(c *config.Config) error {
	c.Default.StatePath = cmp.Or(f.dataDir, c.Default.StatePath)
	c.Database.Connection = cmp.Or(f.database, c.Database.Connection)
	c.Netboot.Interface = cmp.Or(f.dhcpInterface, c.Netboot.Interface)
	c.Netboot.Range = cmp.Or(f.dhcpRange, c.Netboot.Range)
	c.Netboot.Address = cmp.Or(f.bootAddress, c.Netboot.Address)
	c.Netboot.RamdiskDir = cmp.Or(f.ramdiskDir, c.Netboot.RamdiskDir)
	c.Ingot.GenerateLogin = c.Ingot.GenerateLogin || f.generateLogin
	if f.listen == "" {
		return nil
	}
	host, portText, err := net.SplitHostPort(f.listen)
	port, badPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || badPort != nil {
		return fmt.Errorf("--listen %q must be HOST:PORT, as in 127.0.0.1:6385", f.listen)
	}
	c.API.HostIP, c.API.Port = host, int(port)
	return nil
}
