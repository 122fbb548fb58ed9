package flow

import (
	"context"
	"net/http"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// detectMethod returns the deploy interface that autodetect takes for the
// node's image, or "" if the node has another interface.
func (f *Flows) detectMethod(ctx context.Context, m *machine.Machine) (string, error) {
	autodetect, ok := machine.Has[inband.Autodetect](m, model.DeployInterface)
	if !ok {
		return "", nil
	}
	if !autodetect.MustAskRegistry(m.Target) {
		return string(autodetect.Choose(m.Target, false)), nil
	}
	target, err := f.withInstanceSecrets(ctx, m)
	if err != nil {
		return "", err
	}
	isContainer, err := inband.IsContainer(ctx, http.DefaultTransport, target)
	return string(autodetect.Choose(m.Target, isContainer)), err
}

// withInstanceSecrets returns a copy of the machine's target with instance_info in clear.
func (f *Flows) withInstanceSecrets(ctx context.Context, m *machine.Machine) (_ *driver.Target, err error) {
	target := *m.Target
	target.InstanceInfo, err = f.Store.Read(ctx).Reveal(m.Node.UUID, store.InstanceInfo, m.Node.InstanceInfo)
	return &target, err
}

func (j *job) bootcArgs(ctx context.Context) (model.Object, error) {
	target, err := j.withInstanceSecrets(ctx, j.machine)
	if err != nil {
		return "", err
	}
	args, err := inband.Bootc(target)
	if err != nil {
		return "", err
	}
	drive, err := j.packedConfigDrive(ctx)
	if drive != "" {
		args.ConfigDrive = &drive
	}
	encoded := model.NewObject(args)
	j.Conceal(string(args.PullSecret), encoded.Text("oci_pull_secret"))
	return encoded, err
}
