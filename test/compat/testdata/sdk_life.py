"""Takes a fake node through its life with openstacksdk, as Nova and Ansible do."""
import sys

import openstack

api = openstack.connect(auth_type="none", baremetal_endpoint_override=sys.argv[1],
                        load_yaml_config=False, load_envvars=False).baremetal
node = api.create_node(name="n", driver="fake-hardware", resource_class="small")


def move(verb, state, **more):
    moved = api.set_node_provision_state(node, verb, wait=True, timeout=120, **more)
    assert moved.provision_state == state, moved


group = api.create_port_group(node_id=node.id, mode="802.3ad")
port = api.create_port(node_id=node.id, address="52:54:00:00:00:01", port_group_id=group.id)
assert [p.id for p in api.ports(node=node.id, details=True)] == [port.id]
api.set_node_traits(node, ["CUSTOM_FAST"])
move("manage", "manageable")
move("inspect", "manageable")
move("clean", "manageable", clean_steps=[{"interface": "bios", "step": "factory_reset"}])
move("provide", "available")
api.set_node_power_state(node, "power off", wait=True, timeout=120)

allocation = api.wait_for_allocation(api.create_allocation(resource_class="small", traits=["CUSTOM_FAST"]), timeout=120)
assert allocation.node_id == node.id, allocation
api.attach_vif_to_node(node, "tenant-port")
assert api.list_node_vifs(node) == ["tenant-port"]
api.patch_node(node.id, [{"op": "add", "path": "/instance_info/root_gb", "value": 10}])
api.validate_node(node)
move("active", "active", config_drive={"meta_data": {"name": "n"}})
assert [n.id for n in api.nodes(instance_id=allocation.id)] == [node.id]
move("rescue", "rescue", rescue_password="secret")
api.set_node_provision_state(node, "unrescue")  # The SDK knows no state to wait for after it.
api.wait_for_nodes_provision_state([node], "active", timeout=120)
move("deleted", "available")
assert list(api.allocations()) == [] and api.list_node_vifs(node) == []

api.delete_node(node)
assert api.find_node("n") is None and list(api.ports()) == []
print("the node is gone")
