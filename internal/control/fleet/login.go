package fleet

import (
	"context"
	"errors"
	"net/netip"

	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/firstboot"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// Login is where a deployed system should take an SSH login. Nobody has tried it.
type Login struct {
	// User is empty if no keys were given, or it is not known whose they become.
	User string
	// Static are the addresses that the system was given. Leased are those that
	// Ingot's DHCP keeps for its ports, should it ask.
	Static, Leased []netip.Addr
}

// Login works out where to log in from a node's instance_info. It is empty unless the node is active.
func (f Provision) Login(ctx context.Context, n *model.Node) (Login, error) {
	if n.State != lifecycle.Active {
		return Login{}, nil
	}
	r := f.s.Store.Read(ctx)
	info, err := r.Reveal(n.UUID, store.InstanceInfo, n.InstanceInfo)
	if err != nil {
		return Login{}, err
	}
	settings, err := firstboot.Read(info)
	if err != nil {
		return Login{}, err
	}
	login := Login{Static: settings.StaticAddresses()}
	// A config drive of the user's own may hold any users and networks.
	hasOwnDrive := info.Has("configdrive")
	if len(settings.SSHKeys) > 0 && !settings.NamesUsers() && !hasOwnDrive {
		if login.User, err = userOfImage(r, info.Text("image_source")); err != nil {
			return Login{}, err
		}
	}
	if f.s.Config.Netboot.Interface != "" && (len(settings.Networks) > 0 || !hasOwnDrive) {
		login.Leased, err = leasedAddresses(r, n, settings)
	}
	return login, err
}

func userOfImage(r store.Reader, source string) (string, error) {
	image, err := store.Images.GetBy(r, "name", source)
	if errors.Is(err, model.NotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return image.Contents.User(), nil
}

func leasedAddresses(r store.Reader, n *model.Node, settings firstboot.Settings) ([]netip.Addr, error) {
	wiring, err := flow.WiringOf(r, n)
	if err != nil {
		return nil, err
	}
	var addresses []netip.Addr
	for _, mac := range settings.DHCPClients(wiring) {
		address, err := r.LeasedAddress(mac)
		if err != nil {
			return nil, err
		}
		if address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}
