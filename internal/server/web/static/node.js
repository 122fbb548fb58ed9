// One node: its heading, its actions and its tabs.

import { actionButtons } from './actions.js';
import { get, optional, Refusal } from './api.js';
import { certificatesTab } from './certificates.js';
import { h } from './dom.js';
import { historyTab } from './history.js';
import { inventoryTab } from './inventory.js';
import { overviewTab } from './overview.js';
import { flags, label, link, panel, power, stateBadge } from './widgets.js';

const recordTab = {
  load: () => null,
  render: (node) => panel('Record', h('span.muted', null, 'As the API gives it; secrets are masked'), h('pre.record', null, JSON.stringify(node, null, 2))),
};

// A tab has load(uuid, params) and render(node, data, params).
const tabs = new Map([
  ['', ['Overview', overviewTab]], ['inventory', ['Inventory', inventoryTab]], ['history', ['History', historyTab]],
  ['certificates', ['Certificates', certificatesTab]], ['record', ['Record', recordTab]],
]);

export const nodePage = {
  async load({ ident, tab = '', params }) {
    const node = await get(`v1/nodes/${ident}`);
    if (!node.provision_state || !tabs.has(tab)) throw new Refusal(404, 'There is no such page.');
    const [{ actions }, data] = await Promise.all([optional(get(`ingot/v1/nodes/${node.uuid}/actions`)), tabs.get(tab)[1].load(node.uuid, params)]);
    return { node, actions, data };
  },
  title: ({ node }) => `${label(node)} (${node.provision_state})`,
  stream: ({ node }) => `ingot/v1/nodes/${node.uuid}/events`,
  render: ({ node, actions, data }, { tab = '', params }) => [
    h('div.heading', null,
      h('h1', null, label(node)),
      h('p.standing', { role: 'status' }, stateBadge(node.provision_state), flags(node), power(node)),
      actionButtons(node, actions ?? [])),
    node.description && h('p.description', null, node.description),
    h('nav.tabs.ruled', { 'aria-label': 'Parts of the node' }, [...tabs].map(([name, [title]]) =>
      h('a', { href: link(`nodes/${node.uuid}${name && `/${name}`}`), 'aria-current': name === tab && 'page' }, title))),
    tabs.get(tab)[1].render(node, data, params),
  ],
};
