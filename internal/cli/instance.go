package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/firstboot"
)

// instance holds the flags of a deploy that first set members of instance_info.
type instance struct {
	image, checksum, hostname, userData string
	sshKeys, networks, dns              []string
	// changes are what they set, once their files are read.
	changes []client.PatchOp
	// forOneNode is set if that includes a host name or a static address.
	forOneNode bool
}

var instanceFlags = []string{"image", "checksum", "ssh-key", "user-data", "hostname", "network", "dns"}

func (i *instance) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&i.image, "image", "", "write this `IMAGE`: a name in the library, or a URL")
	flags.StringVar(&i.checksum, "checksum", "", "the `SUM` of an image at a URL, or the URL of a checksum file")
	flags.StringArrayVar(&i.sshKeys, "ssh-key", nil, "let the public keys in this `FILE` log in; repeatable")
	flags.StringVar(&i.userData, "user-data", "", "give cloud-init this `FILE`, or - for standard input")
	flags.StringVar(&i.hostname, "hostname", "", "the host `NAME`, in place of the node's")
	flags.StringArrayVar(&i.networks, "network", nil,
		"an address and its link, as `PAIRS` such as ip=192.0.2.10/24,gateway=192.0.2.1,vlan=100,bond=all; also port, mode and mtu; repeatable")
	flags.StringSliceVar(&i.dns, "dns", nil, "the `ADDRESS` of a name server, beside a static address; repeatable")
}

// read fills changes, and refuses what the server would, before any node is changed.
func (i *instance) read(stdin io.Reader) error {
	if i.checksum != "" && model.IsImageName(i.image) {
		return usagef("--checksum is for an image at a URL; one in the library was checked when it was added")
	}
	keys, err := readSSHKeys(i.sshKeys)
	if err != nil {
		return err
	}
	userData, err := readUserData(i.userData, stdin)
	if err != nil {
		return usagef("--user-data: %w", err)
	}
	for _, m := range []struct {
		flag, key string
		given     bool
		value     any
	}{
		{"image", "image_source", i.image != "", i.image},
		{"checksum", "image_checksum", i.checksum != "", i.checksum},
		{"ssh-key", firstboot.SSHKeysKey, len(keys) > 0, keys},
		{"user-data", firstboot.UserDataKey, i.userData != "", userData},
		{"hostname", firstboot.HostnameKey, i.hostname != "", i.hostname},
		{"network", firstboot.NetworksKey, len(i.networks) > 0, i.networks},
		{"dns", firstboot.DNSKey, len(i.dns) > 0, i.dns},
	} {
		if !m.given {
			continue
		}
		settings, err := firstboot.Read(model.Object("").With(m.key, m.value))
		if err != nil {
			return usagef("--%s: %s", m.flag, strings.TrimPrefix(err.Error(), "instance_info."+m.key+": "))
		}
		i.changes = append(i.changes, client.Set(m.value, "instance_info", m.key))
		i.forOneNode = i.forOneNode || settings.Hostname != "" || len(settings.StaticAddresses()) > 0
	}
	return nil
}

// readSSHKeys keeps a private key from ever being sent.
func readSSHKeys(paths []string) ([]string, error) {
	var keys []string
	for _, path := range paths {
		data, err := readFile(path, maxDocument)
		if err != nil && strings.ContainsAny(path, " \n") {
			// The error would quote the value, which may be a key.
			return nil, usagef("--ssh-key takes the name of a file that can be read, such as ~/.ssh/id_ed25519.pub")
		}
		if err == nil {
			data, err = cleanText(data)
		}
		if err != nil {
			return nil, usagef("--ssh-key: %w", err)
		}
		more, err := firstboot.ParseSSHKeys(string(data))
		if err != nil {
			return nil, usagef("--ssh-key %s: %w", path, err)
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

func readUserData(value string, stdin io.Reader) (string, error) {
	if value == "" {
		return "", nil
	}
	data, err := readArgument(value, stdin, maxDocument)
	if err != nil {
		return "", err
	}
	data, err = cleanText(data)
	return string(data), err
}

// patch returns the changes for one node.
func (i *instance) patch(node *client.Node) []client.PatchOp {
	patch := slices.Clone(i.changes)
	// These would win over the checksum that was just given.
	for _, key := range []string{"image_os_hash_algo", "image_os_hash_value"} {
		if i.checksum != "" && node.InstanceInfo.Has(key) {
			patch = append(patch, client.Unset("instance_info", key))
		}
	}
	return patch
}

// whereToLogIn notes on o what the server knows of that, and returns the words for it.
func (s *session) whereToLogIn(ctx context.Context, o *outcome) string {
	// The deploy has succeeded whatever the answer, and Ironic has none.
	login, err := s.api.Login(ctx, o.ident)
	if err != nil || len(login.Static)+len(login.Leased) == 0 {
		return ""
	}
	o.Login = login
	return loginWords(login)
}

func loginWords(login *wire.Login) string {
	address, condition := slices.Concat(login.Static, login.Leased)[0], "once it has booted"
	if len(login.Static) == 0 {
		condition += " and asked for DHCP"
	}
	if login.User == "" {
		return fmt.Sprintf("; %s, it is at %s", condition, address)
	}
	return fmt.Sprintf("; %s: ssh %s@%s", condition, login.User, address)
}
