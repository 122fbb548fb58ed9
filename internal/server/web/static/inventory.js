// A node's hardware. The inventory is whatever an agent or a BMC sent, so
// nothing in it is taken to be present or of the usual type.

import { get, optional } from './api.js';
import { h } from './dom.js';
import { bytes } from './format.js';
import { absent, ago, code, facts, panel, table } from './widgets.js';

const rows = (list) => (Array.isArray(list) ? list.filter((row) => row && typeof row === 'object') : []);
const words = (parts, separator = ' ') => parts.filter((part) => part && typeof part !== 'object').join(separator);

function system({ system_vendor: vendor, cpu, memory, boot, bmc_address: bmc }) {
  return facts(
    ['Model', words([vendor?.manufacturer, vendor?.product_name])], ['Serial number', code(vendor?.serial_number)],
    ['Processor', words([cpu?.model_name, cpu?.count && `${cpu.count} threads`, cpu?.architecture], ', ')],
    ['Memory', bytes(memory?.physical_mb ? memory.physical_mb * 2 ** 20 : memory?.total)],
    ['Firmware', words([vendor?.firmware?.vendor, vendor?.firmware?.version, vendor?.firmware?.build_date], ', ')],
    ['Boot mode', boot?.current_boot_mode], ['BMC', code(bmc)]);
}

const sections = ({ inventory, ports, firmware, sensors }) => [
  ['Disks', inventory.inventory?.disks, [
    ['Disk', (d) => code(d.name)], ['Size', (d) => bytes(d.size)], ['Model', (d) => words([d.vendor, d.model])], ['Serial number', (d) => code(d.serial)],
    ['Kind', (d) => words([d.tran, { true: 'spinning', false: 'solid state' }[d.rotational]], ', ')]]],
  ['Network interfaces', inventory.inventory?.interfaces, [
    ['Interface', (i) => code(i.name)], ['MAC address', (i) => code(i.mac_address)], ['Address', (i) => code(i.ipv4_address || i.ipv6_address)],
    ['Link', (i) => words([{ true: 'up', false: 'down' }[i.has_carrier], i.speed_mbps > 0 && `${i.speed_mbps / 1000} Gb/s`], ', ')]]],
  ['Ports', ports.ports, [
    ['MAC address', (p) => code(p.address)], ['Network boot', (p) => (p.pxe_enabled ? 'yes' : 'no')], ['Network', (p) => p.physical_network],
    ['Switch port', ({ local_link_connection: to }) => words([to?.switch_info || to?.switch_id, to?.port_id])]]],
  ['Firmware', firmware.firmware, [['Component', (f) => f.component], ['Version', (f) => code(f.current_version)], ['At first', (f) => code(f.initial_version)]]],
  ['Sensors', sensors.sensors, [['Sensor', (s) => s.name], ['Type', (s) => s.type], ['Reading', (s) => `${s.value} ${s.unit ?? ''}`]], sensors.read_at],
];

export const inventoryTab = {
  async load(uuid) {
    const [inventory, ports, firmware, sensors] = await Promise.all([
      `v1/nodes/${uuid}/inventory`, `v1/nodes/${uuid}/ports/detail`, `v1/nodes/${uuid}/firmware`, `ingot/v1/nodes/${uuid}/sensors`,
    ].map((path) => optional(get(path))));
    return { inventory, ports, firmware, sensors };
  },
  render: (node, data) => [
    panel('System', node.inspection_finished_at && h('span.muted', null, 'Inspected ', ago(node.inspection_finished_at)),
      data.inventory.inventory ? system(data.inventory.inventory) : absent(data.inventory, 'There is no inventory yet. Inspect the node while it is manageable.')),
    sections(data).map(([title, list, columns, readAt]) =>
      rows(list).length > 0 && panel(title, readAt && h('span.muted', null, 'Read ', ago(readAt)), table(columns, rows(list)))),
  ],
};
