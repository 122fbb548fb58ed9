# Takes a node through its life with the baremetal modules of openstack.cloud.
- hosts: localhost
  connection: local
  gather_facts: false
  vars:
    mac: "52:54:00:00:00:01"
    node: &node
      name: web1
      driver: fake-hardware
      driver_info: {fake_address: 192.0.2.1}
      nics: [{mac: "{{ mac }}"}]
      properties: {cpus: 2, memory_mb: 512}
      resource_class: small
  module_defaults:
    group/openstack.cloud.openstack:
      auth_type: none
      auth: {endpoint: "{{ url }}"}
  tasks:
    - openstack.cloud.baremetal_node: *node
      register: created
    - openstack.cloud.baremetal_node: *node
      register: again
    - assert:
        that: [created.changed, not again.changed, "again.node.provision_state == 'available'"]

    - openstack.cloud.baremetal_port:
        node: web1
        address: "52:54:00:00:00:02"
        is_pxe_enabled: false
    - openstack.cloud.baremetal_port_info:
        node: web1
      register: ports
    - openstack.cloud.baremetal_deploy_template:
        name: CUSTOM_RESET
        steps: [{interface: bios, step: factory_reset, args: {}, priority: 110}]
    - openstack.cloud.baremetal_inspect:
        name: web1
    # Fake hardware has no power state until it is given one, and the module needs one.
    - uri:
        url: "{{ url }}/v1/nodes/{{ created.node.id }}/states/power"
        method: PUT
        body_format: json
        body: {target: power off}
        status_code: 202
    - openstack.cloud.baremetal_node_action:
        name: web1
        instance_info: {image_source: "http://images.invalid/os.raw"}
        config_drive: {meta_data: {hostname: web1}}
        wait: true
    - openstack.cloud.baremetal_node_info:
        mac: "{{ mac }}"
      register: deployed
    - assert:
        that: ["ports.ports | length == 2", "deployed.nodes[0].provision_state == 'active'"]

    - openstack.cloud.baremetal_node_action:
        name: web1
        state: absent
        wait: true
    - openstack.cloud.baremetal_node:
        <<: *node
        state: absent
