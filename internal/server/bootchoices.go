package server

import (
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/netboot/publish"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/oem"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// networkBoot lists the boot interfaces that need nothing of the BMC.
func networkBoot(c *config.Config) []driver.Choice {
	var all []driver.Choice
	for _, name := range []string{"ipxe", "pxe", "http-ipxe", "http"} {
		all = append(all, oem.NetworkBoot(c, name, name))
	}
	return all
}

// publisher returns the files that BMCs fetch.
func (*Server) publisher(c *config.Config) *publish.Folder {
	return &publish.Folder{Dir: filepath.Join(c.Default.StatePath, "published"), BaseURL: baseForBMCs(c)}
}

// baseForBMCs is the URL of the HTTP boot service, or "" if there is none.
func baseForBMCs(c *config.Config) string {
	address, err := bootAddress(c.Netboot)
	switch {
	case !c.Netboot.Serving() || err != nil:
		return ""
	case c.Netboot.ExternalURL != "":
		return strings.TrimSuffix(c.Netboot.ExternalURL, "/")
	}
	return "http://" + net.JoinHostPort(address.String(), strconv.Itoa(c.Netboot.HTTPPort))
}
