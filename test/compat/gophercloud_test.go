package compat

import (
	"net/http"
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/noauth"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/drivers"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/nodes"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"
)

// operator makes the calls of Metal3's baremetal-operator, for one host.
type operator struct {
	endpoint
	api  *gophercloud.ServiceClient
	uuid string
}

const (
	hostName = "metal3~worker-0"
	hostMAC  = "52:54:00:aa:bb:cc"
	hostUID  = "0b1f2a66-59a4-4b7e-8f0e-3d1c5a7e9b21"
)

func TestMetal3TakesAHostThroughItsLife(t *testing.T) {
	e, _ := startIngot(t, "")
	api, err := noauth.NewBareMetalNoAuth(noauth.EndpointOpts{IronicEndpoint: e.url + "/v1/"})
	if err != nil {
		t.Fatal(err)
	}
	api.HTTPClient = *e.client
	o := &operator{endpoint: e, api: api}
	o.connect()
	o.register()
	o.prepare()
	o.deploy()
	o.service()
	o.deprovision()
	o.detach()
}

func (o *operator) ok(what string, err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatalf("%s: %v", what, err)
	}
}

func (o *operator) settle(field, value string) *nodes.Node {
	o.t.Helper()
	o.await("/v1/nodes/"+o.uuid, field, value)
	n, err := nodes.Get(o.t.Context(), o.api, o.uuid).Extract()
	o.ok("get the node", err)
	return n
}

func (o *operator) change(opts nodes.ProvisionStateOpts, state nodes.ProvisionState) *nodes.Node {
	o.t.Helper()
	o.ok(string(opts.Target), nodes.ChangeProvisionState(o.t.Context(), o.api, o.uuid, opts).ExtractErr())
	return o.settle("provision_state", string(state))
}

func (o *operator) update(values map[string]any) *nodes.Node {
	o.t.Helper()
	var patch nodes.UpdateOpts
	for path, value := range values {
		patch = append(patch, nodes.UpdateOperation{Op: nodes.AddOp, Path: path, Value: value})
	}
	n, err := nodes.Update(o.t.Context(), o.api, o.uuid, patch).Extract()
	o.ok("update the node", err)
	return n
}

func (o *operator) connect() {
	versions, err := utils.GetSupportedMicroversions(o.t.Context(), o.api)
	if o.ok("discover versions", err); versions.MaxMinor != latest {
		o.t.Fatalf("the versions are %+v", versions)
	}
	o.api.Microversion = "1.109"
	page, err := drivers.ListDrivers(o.api, drivers.ListDriversOpts{}).AllPages(o.t.Context())
	o.ok("list drivers", err)
	if found, err := drivers.ExtractDrivers(page); err != nil || len(found) == 0 {
		o.t.Fatalf("the drivers are %v: %v", found, err)
	}
}

func (o *operator) portsWithMAC() []ports.Port {
	page, err := ports.List(o.api, ports.ListOpts{Address: hostMAC, Fields: []string{"node_uuid"}}).AllPages(o.t.Context())
	o.ok("list ports", err)
	found, err := ports.ExtractPorts(page)
	o.ok("read ports", err)
	return found
}

func (o *operator) requireGone() {
	if err := nodes.Get(o.t.Context(), o.api, hostName).Err; !gophercloud.ResponseCodeIs(err, http.StatusNotFound) || len(o.portsWithMAC()) > 0 {
		o.t.Fatalf("the host is known: %v", err)
	}
}

func (o *operator) register() {
	ctx := o.t.Context()
	o.requireGone()
	n, err := nodes.Create(ctx, o.api, nodes.CreateOpts{
		Name: hostName, Driver: "fake-hardware", DeployInterface: "fake", DisablePowerOff: new(false),
		DriverInfo: map[string]any{"redfish_password": "hunter22"},
		Properties: map[string]any{"capabilities": "boot_mode:uefi", "cpu_arch": "x86_64"},
	}).Extract()
	o.ok("create the node", err)
	o.uuid = n.UUID
	o.ok("create the port", ports.Create(ctx, o.api, ports.CreateOpts{NodeUUID: n.UUID, Address: hostMAC, PXEEnabled: new(true)}).Err)
	if found := o.portsWithMAC(); len(found) != 1 || found[0].NodeUUID != n.UUID {
		o.t.Fatalf("the MAC leads to %+v", found)
	}
	n = o.update(map[string]any{"/automated_clean": true, "/driver_info/kernel_append_params": "%default% quiet"})
	if n.DriverInfo["redfish_password"] != "******" || !*n.AutomatedClean {
		o.t.Fatalf("the node is %+v", n)
	}
	o.change(nodes.ProvisionStateOpts{Target: nodes.TargetManage}, nodes.Manageable)
}

func (o *operator) prepare() {
	ctx := o.t.Context()
	if n := o.change(nodes.ProvisionStateOpts{Target: nodes.TargetInspect}, nodes.Manageable); n.InspectionFinishedAt == nil {
		o.t.Fatal("the inspection has no end time")
	}
	// Fake hardware reports no inventory, on Ironic either.
	if err := nodes.GetInventory(ctx, o.api, o.uuid).Err; !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		o.t.Fatalf("the inventory: %v", err)
	}
	_, err := nodes.ListBIOSSettings(ctx, o.api, o.uuid, nodes.ListBIOSSettingsOpts{Detail: true}).Extract()
	o.ok("list BIOS settings", err)
	_, err = nodes.ListFirmware(ctx, o.api, o.uuid).Extract()
	o.ok("list firmware", err)
	o.ok("set RAID", nodes.SetRAIDConfig(ctx, o.api, o.uuid, nodes.RAIDConfigOpts{
		LogicalDisks: []nodes.LogicalDisk{{RAIDLevel: nodes.RAID1, IsRootVolume: new(true)}},
	}).ExtractErr())
	o.change(nodes.ProvisionStateOpts{Target: nodes.TargetClean, CleanSteps: []nodes.CleanStep{{
		Interface: nodes.InterfaceBIOS, Step: "apply_configuration",
		Args: map[string]any{"settings": []map[string]string{{"name": "ProcVirtualization", "value": "Enabled"}}},
	}}}, nodes.Manageable)
}

func (o *operator) deploy() {
	ctx := o.t.Context()
	o.update(map[string]any{
		"/instance_uuid": hostUID, "/instance_info/display_name": hostName, "/instance_info/capabilities": map[string]string{},
		"/instance_info/root_device": map[string]string{"name": "s== /dev/sda"}, "/instance_info/image_source": o.url + "/image.qcow2",
	})
	valid, err := nodes.Validate(ctx, o.api, o.uuid).Extract()
	if o.ok("validate", err); !valid.Boot.Result || !valid.Deploy.Result {
		o.t.Fatalf("the validation is %+v", valid)
	}
	o.change(nodes.ProvisionStateOpts{Target: nodes.TargetProvide}, nodes.Available)
	n := o.change(nodes.ProvisionStateOpts{Target: nodes.TargetActive, ConfigDrive: nodes.ConfigDrive{
		MetaData: map[string]any{"uuid": hostUID}, UserData: "#cloud-config\n",
	}}, nodes.Active)
	if n.InstanceUUID != hostUID || n.InstanceInfo["configdrive"] != "******" {
		o.t.Fatalf("the node is %+v", n)
	}
	for _, target := range []nodes.TargetPowerState{nodes.PowerOff, nodes.PowerOn} {
		o.ok(string(target), nodes.ChangePowerState(ctx, o.api, o.uuid, nodes.PowerStateOpts{Target: target}).ExtractErr())
		o.settle("power_state", string(target))
	}
	page, err := nodes.List(o.api, nodes.ListOpts{Fields: []string{"uuid,name,provision_state,boot_interface"}}).AllPages(ctx)
	o.ok("list nodes", err)
	listed, err := nodes.ExtractNodes(page)
	if o.ok("read nodes", err); !slices.ContainsFunc(listed, func(n nodes.Node) bool { return n.Name == hostName && n.BootInterface == "fake" }) {
		o.t.Fatalf("the nodes are %+v", listed)
	}
}

func (o *operator) service() {
	o.change(nodes.ProvisionStateOpts{Target: nodes.TargetService, ServiceSteps: []nodes.ServiceStep{
		{Interface: "vendor", Step: "log_passthrough"},
	}}, nodes.Active)
}

func (o *operator) deprovision() {
	if n := o.change(nodes.ProvisionStateOpts{Target: nodes.TargetDeleted}, nodes.Available); n.InstanceUUID != "" || len(n.InstanceInfo) > 0 {
		o.t.Fatalf("the node keeps its instance: %+v", n)
	}
	o.change(nodes.ProvisionStateOpts{Target: nodes.TargetManage}, nodes.Manageable)
}

// detach forgets a host that keeps running, as a move to another cluster does.
func (o *operator) detach() {
	ctx := o.t.Context()
	o.update(map[string]any{"/instance_uuid": hostUID})
	o.change(nodes.ProvisionStateOpts{Target: nodes.TargetAdopt}, nodes.Active)
	if err := nodes.Delete(ctx, o.api, o.uuid).ExtractErr(); !gophercloud.ResponseCodeIs(err, http.StatusConflict) {
		o.t.Fatalf("deleting an active node: %v", err)
	}
	o.ok("set maintenance", nodes.SetMaintenance(ctx, o.api, o.uuid, nodes.MaintenanceOpts{Reason: "forced deletion"}).ExtractErr())
	o.ok("delete", nodes.Delete(ctx, o.api, o.uuid).ExtractErr())
	o.requireGone()
}
