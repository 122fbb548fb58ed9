// What a node is doing and why, and where it stands.

import { get, optional } from './api.js';
import { nodeDiagram } from './diagram.js';
import { h } from './dom.js';
import { bytes, span } from './format.js';
import { tone } from './states.js';
import { timeline } from './timeline.js';
import { ago, code, facts, link, narrow, panel, secondsSince, withheld } from './widgets.js';

// advice leaves out the commands, for which there are buttons.
const advice = (why) => (why.next ?? []).filter((line) => !/^(.*: )?ingot node \S+( unset)? \S+$|^Wait\.$/.test(line));

function explanation(node, why) {
  const error = !withheld(node.last_error) && node.last_error;
  const colour = node.fault || (error && node.provision_state === 'enroll') ? 'bad' : tone(node.provision_state);
  return h('section.why', { class: colour, 'aria-label': 'Why' },
    // The timeline has the bytes, in better units.
    h('p.summary', null, why.summary?.replace(/ \([^()]* MiB\)\.$/, '.') ?? `The node is in the state "${node.provision_state}".`),
    error && h('p.error', null, error),
    node.maintenance && h('p', null, node.fault ? `In maintenance for a ${node.fault}` : 'In maintenance',
      node.maintenance_reason && node.maintenance_reason !== error ? [': ', h('bdi', null, node.maintenance_reason)] : '.'),
    advice(why).map((line) => h('p', null, line.replace('that last_error names', 'given above'))),
    h('p.times', null,
      h('span', null, 'Changed ', ago(node.provision_updated_at ?? node.created_at)),
      why.times_out_at && h('span', null, `Times out in ${span(-secondsSince(why.times_out_at), 1)}`),
      why.last_sign && h('span', null, `Last sign of life: ${why.last_sign.what}, `, ago(why.last_sign.at))));
}

function details(node) {
  const { cpu_arch: architecture, memory_mb: memory, local_gb: disk } = node.properties;
  // A hardware type has keys under its own name, without a generation's number, or a protocol's.
  const bmc = [node.driver.replace(/\d+$/, ''), 'redfish', 'ipmi'].map((prefix) => node.driver_info[`${prefix}_address`]).find(Boolean);
  const search = (word) => word && h('a', { href: link('nodes', { q: word }) }, word);
  return facts(
    ['UUID', code(node.uuid)], ['Driver', node.driver], ['BMC', code(bmc)], ['Health', node.health],
    ['Hardware', [architecture, memory > 0 && `${bytes(memory * 2 ** 20)} memory`, disk > 0 && `${bytes(disk * 2 ** 30)} disk`].filter(Boolean).join(', ')],
    ['Boot mode', node.boot_mode && node.boot_mode + (node.secure_boot ? ', secure' : '')],
    ['Class', search(node.resource_class)], ['Traits', node.traits.map((trait) => [search(trait), ' '])],
    ['Owner', search(node.owner)], ['Lessee', search(node.lessee)], ['Group', search(node.conductor_group)], ['Shard', search(node.shard)],
    ['Parent', node.parent_node && h('a', { href: link(`nodes/${node.parent_node}`) }, node.parent_node)],
    ['Instance', node.instance_name ?? code(node.instance_uuid)],
    // The query of a signed address is a credential.
    ['Image', code(String(node.instance_info.image_source ?? '').replace(/\?.*/s, '?…'))],
    ['Retired', node.retired_reason], ['Protected', node.protected_reason], ['Enrolled', ago(node.created_at)]);
}

export const overviewTab = {
  async load(uuid) {
    const [why, progress, past] = await Promise.all([
      get(`ingot/v1/nodes/${uuid}/why`), get(`ingot/v1/nodes/${uuid}/progress`),
      get(`v1/nodes/${uuid}/history`, { detail: true, sort_dir: 'desc', limit: 100 }),
    ].map(optional));
    return { why, progress, past, readAt: performance.now() };
  },
  render: (node, data) => [
    explanation(node, data.why),
    // Drawn downward, the diagram would push the steps off the screen.
    !narrow.matches && panel('Life cycle', null, nodeDiagram(node)),
    h('div.columns', null, timeline(data), panel('Details', null, details(node))),
    narrow.matches && panel('Life cycle', null, nodeDiagram(node)),
  ],
};
