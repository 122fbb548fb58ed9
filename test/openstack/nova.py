"""Makes the calls of Nova's Ironic driver, in its order, and checks the replies
on which that driver decides.

Usage: nova.py spawn INSTANCE NODE VIF IMAGE CONFIG_DRIVE_FILE
       nova.py destroy INSTANCE NODE VIF
"""

import sys
import time

import openstack
from openstack import exceptions

cloud = openstack.connect()
api = cloud.baremetal
FIELDS = ("uuid power_state target_power_state provision_state target_provision_state "
          "last_error maintenance properties instance_uuid traits resource_class").split()


def by_instance(instance):
    found = list(api.nodes(instance_id=instance, fields=FIELDS))
    assert len(found) <= 1, found
    return found[0] if found else None


def refused(kind, call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except kind:
        return
    raise AssertionError("%s did not raise %s" % (call.__name__, kind.__name__))


def spawn(instance, uuid, vif, image, drive):
    # The resource tracker finds the node, and the scheduler's choice claims it.
    assert uuid in [n.id for n in api.nodes(fields=FIELDS, conductor_group="")]
    node = api.get_node(uuid, fields=FIELDS)
    assert (node.provision_state, node.instance_id, node.is_maintenance) == ("available", None, False), node
    assert node.power_state in ("power on", "power off"), node
    api.update_node(node, retry_on_conflict=False, instance_id=instance)

    cloud.network.update_port(vif, device_id=instance, device_owner="compute:nova")
    api.attach_vif_to_node(api.get_node(uuid, fields=FIELDS).id, vif, retry_on_conflict=False)
    # After its own restart, Nova attaches again and reads 409 as "done".
    refused(exceptions.ConflictException, api.attach_vif_to_node, uuid, vif, retry_on_conflict=False)

    info = dict(image_source=image, root_gb="1", swap_mb="0", display_name="web", vcpus="1", nova_host_id="compute",
                memory_mb="512", local_gb="0", project_id="p", project_name="p", user_id="u", user_name="u",
                flavor_name="metal", fixed_ips="[]", floating_ips="[]", capabilities='{"boot_mode": "uefi"}')
    api.patch_node(api.get_node(uuid, fields=FIELDS),
                   [{"op": "add", "path": "/instance_info/" + key, "value": value} for key, value in info.items()])
    checks = api.validate_node(uuid, required=None)
    assert all(checks[kind].result for kind in ("deploy", "power", "storage")), checks

    # The config drive's network data is made from these.
    ports = list(api.ports(node=uuid, details=True))
    assert list(api.port_groups(node=uuid, details=True)) == []
    assert [p.internal_info.get("tenant_vif_port_id") for p in ports] == [vif], ports

    with open(drive) as f:
        api.set_node_provision_state(uuid, "active", config_drive=f.read())
    while (node := by_instance(instance)).provision_state != "active":
        assert node.target_provision_state == "active" and node.provision_state != "deploy failed", node.last_error
        time.sleep(1)
    assert node.power_state == "power on", node


def destroy(instance, uuid, vif):
    assert by_instance(instance).provision_state == "active"
    api.set_node_provision_state(uuid, "deleted")
    while node := by_instance(instance):
        assert node.provision_state == "deleting", node
        time.sleep(1)
    # Nova tidies up whatever Ironic has not, and reads 400 as "already detached".
    assert list(api.volume_targets(details=True, node=uuid)) == []
    refused(exceptions.BadRequestException, api.detach_vif_from_node, uuid, vif, ignore_missing=False)
    cloud.network.delete_port(vif, ignore_missing=False)


{"spawn": spawn, "destroy": destroy}[sys.argv[1]](*sys.argv[2:])
