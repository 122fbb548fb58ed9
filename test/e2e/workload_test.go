//go:build qemu

package e2e

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestWorkload(t *testing.T) { workload(t, lab.BIOSHost()) }

func TestLongWorkloadUEFI(t *testing.T) { workload(t, lab.UEFIHost()) }

// workload follows one tenant through all that must not harm it.
func workload(t *testing.T, spec lab.Spec) {
	b := newBench(t, spec)
	b.enrolUncleaned(t)
	must(t, b.Manage(t.Context()))
	b.offer(t)
	b.play(t,
		scene{"server killed during the image write", (*bench).killedDuringWrite},
		scene{"service", (*bench).service},
		scene{"rescue", (*bench).rescue},
	)
}

// stallDeploy starts a deploy and returns when the agent has half of the image.
func (b *bench) stallDeploy(t *testing.T) (story.Deployment, *lab.Stall) {
	t.Helper()
	must(t, b.Disk.Fill())
	stall := b.lab.Images.Stall()
	deployment, err := b.StartDeploy(t.Context(), lifecycle.Deploy, b.Image)
	must(t, err)
	await(t, "half of the image", func() bool {
		node, err := b.api.GetNode(t.Context(), b.Name)
		must(t, err)
		if !node.ProvisionState.Passing() {
			t.Fatalf("the node is in %q before its image is written: %s", node.ProvisionState, node.LastError)
		}
		return stall.Reached()
	})
	return deployment, stall
}

func (b *bench) killedDuringWrite(t *testing.T) {
	deployment, stall := b.stallDeploy(t)
	b.lab.Server.Kill()
	before := len(b.BMC.Actions())
	must(t, b.lab.Server.Start(t.Context(), ""))
	stall.Release()
	must(t, b.FinishDeploy(t.Context(), deployment))

	if after := b.BMC.Actions()[before:]; slices.Contains(after, "boot pxe") {
		t.Errorf("the restarted server booted the ramdisk again: %q", after)
	}
	if stall.Downloads() != 1 {
		t.Errorf("the image was downloaded %d times; the restarted server should adopt the running write", stall.Downloads())
	}
}

func (b *bench) service(t *testing.T) {
	console, before := b.Console.FromNow(), len(b.BMC.Actions())
	_, err := b.Do(t.Context(), client.ProvisionRequest{
		Target:       lifecycle.Service,
		ServiceSteps: []client.Step{{Interface: "deploy", Step: "burnin_cpu", Args: model.NewObject(map[string]int{"timeout": 1})}},
	}, lifecycle.Active)
	must(t, err)
	must(t, b.CheckTenantKept(t.Context(), console))
	if actions := b.BMC.Actions()[before:]; !slices.Contains(actions, "boot pxe") || !strings.Contains(console.Text(), "burnin_cpu") {
		t.Errorf("the console shows no agent running the step; the BMC's actions are %q", actions)
	}
}

func (b *bench) rescue(t *testing.T) {
	const password = "open sesame 42"
	_, err := b.Do(t.Context(), client.ProvisionRequest{Target: lifecycle.StartRescue, RescuePassword: password}, lifecycle.Rescue)
	must(t, err)

	address := net.JoinHostPort(b.Address().String(), "22")
	await(t, "the SSH port", func() bool { return dial(address) == nil })
	login := func(password string) (*ssh.Client, error) {
		return ssh.Dial("tcp", address, &ssh.ClientConfig{
			User: "rescue", Auth: []ssh.AuthMethod{ssh.Password(password)}, Timeout: time.Minute,
			// The ramdisk makes a new key at each boot.
			HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		})
	}
	if conn, err := login("wrong"); err == nil {
		conn.Close()
		t.Error("a wrong password logs in")
	} else if !strings.Contains(err.Error(), "unable to authenticate") {
		t.Errorf("a wrong password failed for another reason: %v", err)
	}
	conn, err := login(password)
	must(t, err)
	defer conn.Close()
	session, err := conn.NewSession()
	must(t, err)
	output, err := session.CombinedOutput("cat /sys/class/net/*/address")
	if err != nil || !strings.Contains(string(output), b.MAC()) {
		t.Errorf("the rescue shell printed %q, not the machine's MAC address; error: %v", output, err)
	}

	console := b.Console.FromNow()
	_, err = b.Do(t.Context(), client.ProvisionRequest{Target: lifecycle.Unrescue}, lifecycle.Active)
	must(t, err)
	must(t, b.CheckTenantKept(t.Context(), console))
}

// dial reports whether a guest's port takes a connection.
func dial(address string) error {
	conn, err := net.DialTimeout("tcp", address, 3*time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}
