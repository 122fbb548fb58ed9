package inband

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// BootcArgs are the arguments of ironic-python-agent's step execute_bootc_install.
type BootcArgs struct {
	Source string `json:"image_source"`
	// PullSecret is in base64 on the wire.
	PullSecret  []byte  `json:"oci_pull_secret"`
	ConfigDrive *string `json:"configdrive"`
}

// Bootc reads from instance_info which container image to install. The login
// for its registry is right only if t has its secrets in clear.
func Bootc(t *driver.Target) (BootcArgs, error) {
	args := BootcArgs{Source: t.InstanceInfo.Text("image_source")}
	if !strings.HasPrefix(args.Source, ociScheme) {
		return args, model.Invalid.Errorf("the bootc deploy interface needs an oci:// name in instance_info.image_source")
	}
	reference, err := parseReference(args.Source)
	if err != nil {
		return args, err
	}
	secret, err := pullSecret(t, reference.Registry)
	if secret != "" {
		args.PullSecret = []byte(secret)
	}
	return args, err
}

// IsContainer asks the registry whether an oci:// image is a container, and not a disk.
func IsContainer(ctx context.Context, transport http.RoundTripper, t *driver.Target) (bool, error) {
	_, err := Resolve(ctx, transport, t, proto.ImageInfo{URLs: []string{t.InstanceInfo.Text("image_source")}})
	if errors.Is(err, errContainer) {
		return true, nil
	}
	return false, err
}
