// The searchable list. The server searches and cuts the page, so the browser
// holds fifty nodes however many there are.

import { get } from './api.js';
import { h } from './dom.js';
import { firstNode } from './fleet.js';
import { count } from './format.js';
import { states } from './states.js';
import { link, nodeFields, nodeTable, pageLink } from './widgets.js';

const size = 50;

const groups = [['', 'All'], ['attention', 'Needs attention'], ['busy', 'At work'], ['maintenance', 'Maintenance'], ['retired', 'Retired'], ['off', 'Powered off']];

function filters(summary, params) {
  const changed = (change) => link('nodes', { ...params, ...change, offset: '' });
  const choice = (title, name, options) => h('select', { 'aria-label': title, onchange: (event) => { location.hash = changed({ [name]: event.target.value }); } },
    options.map(([value, text]) => h('option', { value, selected: value === (params[name] ?? ''), 'data-key': value }, text)));
  const offered = new Set([...states.filter((state) => summary.states[state]), params.state].filter(Boolean));
  return h('div.filters', null,
    h('nav.tabs', { 'aria-label': 'Groups of nodes' }, groups.map(([group, title]) => h('a', { href: changed({ group }), 'aria-current': group === (params.group ?? '') && 'true' },
      title, ' ', h('small', null, count(group ? summary.groups[group] : summary.total))))),
    choice('State', 'state', [['', 'Any state'], ...[...offered].map((state) => [state, state.replaceAll(',', ', ')])]),
    choice('Order', 'sort', [['', 'By name'], ['recent', 'Changed last']]));
}

function pager({ total, nodes }, params) {
  const offset = Number(params.offset ?? 0), at = (place) => link('nodes', { ...params, offset: Math.max(0, place) });
  return h('nav.pager', { 'aria-label': 'Pages of the list' },
    h('span.muted', null, nodes.length > 0 && `${count(offset + 1)}–${count(offset + nodes.length)} of ${count(total)}`),
    pageLink('Previous', offset > 0 && at(Math.min(offset, total) - size)), pageLink('Next', offset + size < total && at(offset + size)));
}

export const listPage = {
  async load({ params: { q, state, group, sort, offset } }) {
    const found = await get('ingot/v1/nodes', { q, state, group, sort, offset, limit: size, fields: nodeFields });
    return { found, summary: await get('ingot/v1/summary') };
  },
  title: () => 'Nodes',
  stream: () => 'ingot/v1/events',
  render({ found, summary }, { params }) {
    const filtered = params.q || params.state || params.group;
    const nothing = summary.total ? h('div.empty', null, h('p', null, 'No node matches.'), h('a', { href: link('nodes') }, 'Clear the search and the filters')) : firstNode();
    return [
      h('div.heading', null, h('h1', null, 'Nodes'),
        h('p.muted', { role: 'status' }, filtered && `${count(found.total)} of ${count(summary.total)} match`, params.q && [' “', h('bdi', null, params.q), '”'])),
      summary.total > 0 && filters(summary, params),
      h('section.panel', null, found.nodes.length ? nodeTable(found.nodes, 'name state power kind project note since') : nothing),
      (found.total > size || params.offset) && pager(found, params),
    ];
  },
};
