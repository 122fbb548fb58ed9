// The fleet at a glance.

import { get } from './api.js';
import { fleetDiagram } from './diagram.js';
import { h } from './dom.js';
import { count, plural } from './format.js';
import { empty, link, nodeFields, nodeTable, panel } from './widgets.js';

const latest = (group) => get('ingot/v1/nodes', { group, sort: 'recent', limit: 6, fields: nodeFields });

function tile(title, number, filter, colour) {
  return h('a.tile', { href: link('nodes', filter), class: number ? colour : 'none' }, h('strong', null, count(number)), ' ', h('span', null, title));
}

function excerpt(title, { nodes, total }, group, columns, otherwise) {
  return panel(title, total > nodes.length && h('a', { href: link('nodes', { group, sort: 'recent' }) }, `See all ${count(total)}`),
    nodes.length ? nodeTable(nodes, columns) : empty(otherwise));
}

export function firstNode() {
  return h('div.empty', null, h('h2', null, 'No nodes yet'),
    h('p', null, 'Enrol one from the command line, and it appears here at once. To try Ingot without a machine:'),
    h('pre', null, 'ingot node create --name demo --driver fake-hardware'));
}

export const fleetPage = {
  async load() {
    // The first call is alone, so that the browser asks for the login once.
    const summary = await get('ingot/v1/summary');
    const [attention, busy, recent] = await Promise.all(['attention', 'busy', ''].map(latest));
    return { summary, attention, busy, recent };
  },
  title: ({ summary }) => (summary.groups.attention ? `(${count(summary.groups.attention)}) Fleet` : 'Fleet'),
  stream: () => 'ingot/v1/events',
  render({ summary: { total, states, groups }, attention, busy, recent }) {
    return [
      h('div.heading', null, h('h1', null, 'Fleet'), total > 0 && h('p.muted', null, `${plural(total, 'node')}, ${count(groups.on)} powered on`)),
      total > 0 ? [
        h('div.tiles', null,
          tile('need attention', groups.attention, { group: 'attention', sort: 'recent' }, 'bad'),
          tile('at work', groups.busy, { group: 'busy' }, 'busy'),
          tile('available', states.available, { state: 'available' }, 'good'),
          tile('active', states.active, { state: 'active' }, 'used'),
          tile('maintenance', groups.maintenance, { group: 'maintenance' }, 'warn'),
          tile('retired', groups.retired, { group: 'retired' }, 'plain')),
        excerpt('Needs attention', attention, 'attention', 'name state note since', 'Nothing has failed, and nothing waits for you.'),
      ] : h('section.panel', null, firstNode()),
      panel('Life cycle', null, fleetDiagram(states)),
      total > 0 && h('div.columns', null,
        excerpt('At work', busy, 'busy', 'name state note', 'No work is under way.'),
        excerpt('Changed last', recent, '', 'name state since')),
    ];
  },
};
