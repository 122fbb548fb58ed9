package server

import (
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/boot/netboot/publish"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/ipxe"
	"github.com/ingot-metal/ingot/internal/driver/mediaboot"
	"github.com/ingot-metal/ingot/internal/driver/redfish"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
)

// networkBoot lists the boot interfaces that need nothing of the BMC.
func networkBoot(c *config.Config) []driver.Choice {
	var all []driver.Choice
	for _, name := range []string{"ipxe", "pxe", "http-ipxe", "http"} {
		all = append(all, networkBootAs(c, name, name))
	}
	return all
}

// networkBootAs returns the one of those that is called like, under a vendor's name.
func networkBootAs(c *config.Config, name, like string) driver.Choice {
	boot := ipxe.Boot{Serving: c.Netboot.Serving(), Through: model.GRUB, HTTP: strings.HasPrefix(like, "http")}
	if strings.HasSuffix(like, "ipxe") {
		boot.Through = model.IPXE
	}
	return driver.Choice{Name: name, Interface: boot}
}

// mediaBoot returns a boot interface that uses a BMC's virtual CD drive.
func mediaBoot(_ *config.Config, name string, bmc mediaboot.MediaBMC) driver.Choice {
	return driver.Choice{Name: name, Interface: mediaboot.Drive{BMC: bmc}}
}

// uriBoot returns a boot interface that has the firmware fetch an ISO.
func uriBoot(_ *config.Config, name string, bmc mediaboot.URIBMC) driver.Choice {
	return driver.Choice{Name: name, Interface: mediaboot.URI{BMC: bmc}}
}

// redfishBoot lists the boot interfaces that need Redfish.
func redfishBoot(c *config.Config, bmc *redfish.Driver) []driver.Choice {
	return []driver.Choice{mediaBoot(c, "redfish-virtual-media", bmc), uriBoot(c, "redfish-https", bmc)}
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
