// The parts that several pages share.

import { now, query } from './api.js';
import { h, present } from './dom.js';
import { span, utc } from './format.js';
import { classify, tone } from './states.js';

export const narrow = matchMedia('(max-width: 720px)');

export const link = (path, parameters) => `#/${path}${query(parameters)}`;

export const label = (node) => node.name ?? node.uuid;

export const secondsSince = (time) => (now() - Date.parse(time)) / 1000;

export function ago(time) {
  const seconds = secondsSince(time);
  return time && h('time', { datetime: time, title: utc(time) }, seconds < 5 ? 'just now' : `${span(seconds, 1)} ago`);
}

export const badge = (text, colour) => h('span.badge', { class: colour }, text);

export const stateBadge = (state) => badge(state, tone(state));

export const flags = (node) => Object.entries({
  maintenance: node.fault === 'power failure' ? node.fault : 'maintenance', retired: 'retired', protected: 'protected', disable_power_off: 'never off',
}).map(([field, text]) => node[field] && h('span.flag', { class: field }, text));

export function power(node) {
  const state = node.power_state?.replace('power ', '') ?? 'unknown';
  return h('span.power', { class: state }, state, node.target_power_state && ` → ${node.target_power_state.replace('power ', '')}`);
}

// withheld is true of what the API puts in place of a field that the caller may not read.
export const withheld = (value) => String(value?.content ?? value).startsWith('** Redacted');

// note is the one line that says most about a node now.
export function note(node) {
  const { mode } = classify(node.provision_state), error = !withheld(node.last_error) && node.last_error;
  const current = [node.clean_step, node.deploy_step, node.service_step].find((step) => step?.step);
  const step = current && `${current.interface}.${current.step}`;
  if (mode === 'held') return 'On hold until somebody lets it go on';
  if (mode === 'running' || mode === 'waiting') return step || `On its way to ${node.target_provision_state}`;
  return error || node.maintenance_reason || node.fault || (node.health === 'Critical' && 'Its BMC reports critical health') || node.description;
}

export const panel = (title, aside, ...content) =>
  h('section.panel', { 'data-key': title }, h('header', null, h('h2', null, title), aside), content);

export const empty = (...content) => h('p.empty', null, content);

// absent stands in for a part that the server would not give.
export const absent = (reply, otherwise) => empty(reply.refused === 403 ? 'Your role does not show this.' : otherwise);

export const code = (value) => value && h('code', null, value);

// facts lists the pairs of a name and a value that have a value.
export const facts = (...pairs) => h('dl.facts', null, pairs.filter(([, value]) => present([value]).length)
  .map(([name, value]) => h('div', { 'data-key': name }, h('dt', null, name), h('dd', null, value))));

// table takes columns of [title, cell(row), class]. The first heads its row.
export function table(columns, rows, key = () => null) {
  return h('div.scroll', null, h('table', null,
    h('thead', null, h('tr', null, columns.map(([title, , style]) => h('th', { scope: 'col', class: style }, title)))),
    h('tbody', null, rows.map((row) => h('tr', { 'data-key': key(row) },
      columns.map(([, cell, style], i) => h(i ? 'td' : 'th', { scope: i ? null : 'row', class: style }, cell(row))))))));
}

export const nodeFields = 'uuid,name,description,provision_state,target_provision_state,provision_updated_at,created_at,updated_at,power_state,'
  + 'target_power_state,maintenance,maintenance_reason,fault,health,retired,last_error,clean_step,deploy_step,service_step,resource_class,owner,lessee';

const nodeColumns = {
  name: ['Node', (n) => h('a', { href: link(`nodes/${n.uuid}`) }, label(n)), 'name'],
  state: ['State', (n) => [stateBadge(n.provision_state), flags(n)], 'state'],
  power: ['Power', power, 'wide'],
  kind: ['Class', (n) => n.resource_class, 'wide short'],
  project: ['Project', (n) => [n.owner, n.lessee].filter(Boolean).join(' › '), 'wide short'],
  note: ['Note', (n) => note(n) && h('span', { title: note(n) }, note(n)), 'note'],
  since: ['Changed', (n) => ago((n.fault && n.updated_at) || (n.provision_updated_at ?? n.created_at)), 'since'],
};

export const nodeTable = (nodes, columns) => h('div.nodes', null, table(columns.split(' ').map((name) => nodeColumns[name]), nodes, (n) => n.uuid));

// pageLink keeps its place and its focus when there is no page to go to.
export const pageLink = (title, href) => h('a.button', { href: href || null, role: href ? null : 'link', 'aria-disabled': href ? null : 'true' }, title);
