package story

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/tenant"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// A Deployment is a deploy or a rebuild that the server has accepted.
type Deployment struct {
	verb lifecycle.Verb
	// greeting is on this deployment's config drive and on no other.
	greeting string
	console  lab.Log
}

// Deploy puts the tenant's image on a disk that is full of a pattern.
func (n *Node) Deploy(ctx context.Context) error {
	if err := n.Disk.Fill(); err != nil {
		return err
	}
	deployment, err := n.StartDeploy(ctx, lifecycle.Deploy, n.Image)
	if err != nil {
		return err
	}
	return n.FinishDeploy(ctx, deployment)
}

// StartDeploy asks for a deploy or a rebuild with a new config drive.
func (n *Node) StartDeploy(ctx context.Context, verb lifecycle.Verb, image lab.Image) (Deployment, error) {
	d := Deployment{verb: verb, greeting: "hello " + n.Name + " " + rand.Text()[:8], console: n.Console.FromNow()}
	_, err := n.api.PatchNode(ctx, n.Name,
		client.Set(image.URL, "instance_info", "image_source"), client.Set(image.Checksum, "instance_info", "image_checksum"))
	if err != nil {
		return d, err
	}
	drive := model.NewObject(map[string]any{"user_data": d.greeting, "meta_data": map[string]string{"hostname": n.Name}})
	return d, n.api.Provision(ctx, n.Name, client.ProvisionRequest{Target: verb, ConfigDrive: json.RawMessage(drive.JSON())})
}

// FinishDeploy waits until the tenant has booted for the first time and printed
// the deployment's config drive, and then reads the disk.
func (n *Node) FinishDeploy(ctx context.Context, d Deployment) error {
	if _, err := n.Wait(ctx, d.verb, lifecycle.Active); err != nil {
		return err
	}
	if err := awaitTenant(ctx, d.console, tenant.DataWritten, d.greeting, `"hostname"`); err != nil {
		return err
	}
	n.report(fmt.Sprintf("ok: the tenant booted and printed its config drive: %q", d.greeting))
	if n.SecureBoot {
		if err := n.checkSecureBoot(d.console); err != nil {
			return err
		}
	}
	if err := n.checkDisk(); err != nil {
		return err
	}
	n.report(fmt.Sprintf("ok: the disk holds the %s image, its zero ranges included", n.Format))
	return nil
}

// checkSecureBoot takes the word of the two kernels that a deploy boots.
func (n *Node) checkSecureBoot(console lab.Log) error {
	agent, system, _ := strings.Cut(console.Text(), tenant.Booted)
	if !strings.Contains(agent, "kernel_lockdown=integrity") {
		return errors.New("the agent's kernel was not locked down, as Secure Boot would make it")
	}
	if !strings.Contains(system, tenant.SecureBoot) {
		return errors.New("the tenant did not see Secure Boot on")
	}
	n.report("ok: the agent and the tenant both ran under Secure Boot")
	return nil
}

// CheckTenantKept waits until the tenant boots again in this view of the
// console, and fails unless its disk is as it left it.
func (n *Node) CheckTenantKept(ctx context.Context, console lab.Log) error {
	if err := awaitTenant(ctx, console, tenant.DataKept, "hello "+n.Name); err != nil {
		return err
	}
	if err := n.checkDisk(); err != nil {
		return err
	}
	n.report("ok: the tenant booted again and found its data")
	return nil
}

func awaitTenant(ctx context.Context, console lab.Log, expected ...string) error {
	ctx, cancel := Limit(ctx)
	defer cancel()
	if err := console.WaitFor(ctx, tenant.Ready); err != nil {
		return err
	}
	// Only what follows the marker counts: the agent's log could quote anything.
	_, printed, _ := strings.Cut(console.Text(), tenant.Booted)
	for _, text := range expected {
		if !strings.Contains(printed, text) {
			return fmt.Errorf("the tenant booted but did not print %q", text)
		}
	}
	return nil
}

func (n *Node) checkDisk() error {
	image, err := os.ReadFile(n.lab.Assets.TenantImage(tenant.Raw))
	if err != nil {
		return err
	}
	disk, err := n.Disk.Read()
	if err != nil {
		return err
	}
	return tenant.CheckDisk(disk, image)
}
