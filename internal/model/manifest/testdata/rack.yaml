x-bmc: &bmc
  redfish_username: root
nodes:
  - name: web1
    driver: redfish
    description: Zürich, top
    automated_clean: true
    driver_info:
      <<: *bmc
      redfish_address: https://192.0.2.11
      redfish_password: 007
    properties: {cpus: 64}
    traits: [CUSTOM_GPU, CUSTOM_FAST]
    ports:
      - address: 52:54:00:0a:00:01
      - address: 52:54:00:0a:00:02
  - name: web2
    driver: redfish
    automated_clean: false
    driver_info:
      <<: *bmc
      redfish_address: https://192.0.2.12
      redfish_password: 123456
    properties: {cpus: 32}
    ports:
      - address: 52:54:00:0a:00:03
