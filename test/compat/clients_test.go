//go:build peers

package compat

import (
	"os"
	"strings"
	"testing"
)

func TestBaremetalCommandTakesANodeThroughItsLife(t *testing.T) {
	installPeers(t)
	e, _ := startIngot(t, "")
	run := func(line string) string {
		t.Helper()
		command := peer(t, "run", append([]string{"baremetal"}, strings.Fields(line)...)...)
		command.Env = []string{"PATH=" + os.Getenv("PATH"), "PEERS_ROOT=" + os.Getenv("PEERS_ROOT"), "OS_AUTH_TYPE=none", "OS_ENDPOINT=" + e.url}
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("baremetal %s: %v\n%s", line, err, out)
		}
		return string(out)
	}
	id := strings.TrimSpace(run("node create --driver fake-hardware --name n --resource-class small -f value -c uuid"))
	for _, step := range []struct{ line, prints, state string }{
		{"port create 52:54:00:00:00:01 --node " + id, id, "enroll"},
		{"node manage n", "", "manageable"},
		{"node inspect n", "", "manageable"},
		{`node clean n --clean-steps [{"interface":"bios","step":"factory_reset"}]`, "", "manageable"},
		{"node power off n", "", "manageable"},
		{"node provide n", "", "available"},
		{"allocation create --resource-class small --name a --wait", id, "available"},
		{`node deploy n --config-drive {"meta_data":{}}`, "", "active"},
		{"node rescue n --rescue-password secret", "", "rescue"},
		{"node unrescue n", "", "active"},
		{"node rebuild n", "", "active"},
		{"node set n --retired --retired-reason old", "", "active"},
		{"node undeploy n", "", "manageable"},
		{"node list --retired --long", id, "manageable"},
		{"node history list n", "deploying -> active", "manageable"},
	} {
		if out := run(step.line); !strings.Contains(out, step.prints) {
			t.Fatalf("baremetal %s did not print %q:\n%s", step.line, step.prints, out)
		}
		e.await("/v1/nodes/n", "provision_state", step.state)
	}
	e.must(404, "GET /v1/allocations/a", "")
	run("node delete n")
	e.must(404, "GET /v1/nodes/n", "")
}

func TestOpenStackSDKTakesANodeThroughItsLife(t *testing.T) {
	installPeers(t)
	e, _ := startIngot(t, "")
	out, err := peer(t, "run", "python3", "testdata/sdk_life.py", e.url).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "the node is gone") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestAnsibleTakesANodeThroughItsLife(t *testing.T) {
	installPeers(t, "extras")
	e, _ := startIngot(t, "")
	out, err := peer(t, "run", "ansible-playbook", "-e", "url="+e.url, "testdata/ansible_life.yaml").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	e.must(404, "GET /v1/nodes/web1", "")
	e.must(200, "GET /v1/deploy_templates/CUSTOM_RESET", "")
}
