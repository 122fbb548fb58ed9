package flow

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func powerOff(ctx context.Context, j *job) ([]engine.Phase, error) {
	p, err := j.powerControl(ctx, j.machine, nil)
	return p.toward(model.TargetOff), err
}

func TestASystemWhoseDisksAreKeptIsAskedToShutDown(t *testing.T) {
	type commands = []driver.PowerCommand
	for name, c := range map[string]struct {
		work    lifecycle.Work
		verb    lifecycle.Verb
		boot    model.BootState
		bmc     testBMC
		want    commands
		history string
	}{
		"a service":                     {work: lifecycle.ServiceWork, want: commands{driver.SoftOff}},
		"a rescue":                      {work: lifecycle.RescueWork, want: commands{driver.SoftOff}},
		"a rebuild":                     {work: lifecycle.DeployWork, verb: lifecycle.Rebuild, want: commands{driver.SoftOff}},
		"a first deploy":                {work: lifecycle.DeployWork, verb: lifecycle.Deploy, want: commands{driver.Off}},
		"a cleaning":                    {work: lifecycle.CleanWork, want: commands{driver.Off}},
		"only the ramdisk runs":         {work: lifecycle.ServiceWork, boot: model.BootState{InRamdisk: true}, want: commands{driver.Off}},
		"the ramdisk is merely offered": {work: lifecycle.ServiceWork, boot: model.BootState{InRamdisk: true, InstanceUp: true}, want: commands{driver.SoftOff}},
		"the system hangs": {
			work: lifecycle.ServiceWork, bmc: testBMC{hung: true}, want: commands{driver.SoftOff, driver.Off}, history: "did not shut down within",
		},
		"the BMC cannot ask": {
			work: lifecycle.ServiceWork, bmc: testBMC{lacksSoftOff: true}, want: commands{driver.Off}, history: "cannot be asked to shut down",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Config.Conductor.SoftOffTimeout = 20 * time.Millisecond
			r.bmc.hung = c.bmc.hung
			r.bmc.lacksSoftOff = c.bmc.lacksSoftOff
			r.change(func(n *model.Node) { n.Boot = c.boot })
			r.run(NewOperation(c.work, model.Request{Verb: c.verb, To: lifecycle.Active}), powerOff)
			r.endedWith("")
			if !slices.Equal(r.bmc.commands, c.want) || r.node.PowerState != model.PowerOff || !r.historyHas(c.history) {
				t.Errorf("the BMC got %v, and the node shows %q", r.bmc.commands, r.node.PowerState)
			}
		})
	}
}

func TestAMachineThatMustStayOnGetsNoKindOfOff(t *testing.T) {
	r := newRig(t)
	r.change(func(n *model.Node) { n.DisablePowerOff = true })
	r.run(NewOperation(lifecycle.ServiceWork, model.Request{To: lifecycle.Active}), powerOff)
	r.endedWith("disable_power_off")
	if len(r.bmc.commands) > 0 {
		t.Errorf("the BMC got %v", r.bmc.commands)
	}
}
