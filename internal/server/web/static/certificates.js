// Erase certificates: the list of them, and one laid out for paper. Only the
// outcome "sanitized" is ever shown as a success.

import { address, get, optional } from './api.js';
import { h } from './dom.js';
import { bytes, count, plural, span, utc } from './format.js';
import { absent, badge, code, facts, link, pageLink, panel, table } from './widgets.js';

const size = 50;

const outcomes = new Map([
  ['sanitized', ['Sanitized', 'good']], ['partial', ['Partly sanitized', 'warn']], ['not-sanitized', ['Not sanitized', 'warn']],
  ['failed', ['Failed', 'bad']], ['unreported', ['Not reported', 'warn']],
]);

const verdict = (outcome) => outcomes.get(outcome) ?? [outcome, 'warn'];

const columns = [
  ['Issued', (c) => h('a', { href: link(`certificates/${c.uuid}`) }, utc(c.created_at)), 'name'],
  ['Node', (c) => c.node_name ?? c.node_uuid, 'name'],
  ['Outcome', (c) => [badge(...verdict(c.outcome)), c.class !== 'none' && h('span.flag', null, c.class)]],
  ['Step', (c) => h('code', null, c.step), 'wide'],
  ['Summary', (c) => h('span', { title: c.summary }, c.summary), 'note'],
];

const fetchPage = (filter) => get('ingot/v1/certificates', { ...filter, sort_dir: 'desc', limit: size });

function listing(reply, path, params, otherwise) {
  const found = reply.certificates ?? [], at = (marker) => link(path, { ...params, marker });
  return [
    h('section.panel', null, found.length ? h('div.nodes', null, table(columns, found, (c) => c.uuid)) : absent(reply, otherwise)),
    (params.marker || reply.next) && h('nav.pager', { 'aria-label': 'Pages of the list' }, h('span'),
      pageLink('Newest', params.marker && at('')), pageLink('Older', reply.next && at(found.at(-1).uuid))),
  ];
}

export const certificatesTab = {
  load: (node, { marker }) => optional(fetchPage({ node, marker })),
  render: (node, reply, params) => listing(reply, `nodes/${node.uuid}/certificates`, params, 'This node has no erase certificate. Each cleaning that erases issues one.'),
};

export const certificatesPage = {
  load: ({ params: { outcome, serial, marker } }) => fetchPage({ outcome, serial, marker }),
  title: () => 'Certificates',
  stream: () => 'ingot/v1/events',
  render(reply, { params }) {
    const changed = (change) => link('certificates', { ...params, ...change, marker: '' });
    const onsubmit = (event) => {
      event.preventDefault();
      location.hash = changed({ serial: event.target.elements.serial.value.trim() });
    };
    return [
      h('div.heading', null, h('h1', null, 'Erase certificates'), h('p.muted', null, 'They are kept after their nodes are deleted')),
      h('div.filters', null,
        h('nav.tabs', { 'aria-label': 'Outcomes' }, [['', ['All']], ...outcomes].map(([outcome, [title]]) =>
          h('a', { href: changed({ outcome }), 'aria-current': outcome === (params.outcome ?? '') && 'true' }, title))),
        h('form', { onsubmit }, h('input', { name: 'serial', value: params.serial, 'aria-label': 'Serial number', placeholder: 'Whole serial number', autocomplete: 'off' }))),
      listing(reply, 'certificates', params, params.outcome || params.serial ? 'No certificate matches.' : 'There is no certificate yet. Each cleaning that erases issues one.'),
    ];
  },
};

const lines = (list) => (list ?? []).map((line) => h('p', null, line));

const verifications = new Map([
  ['markers-gone', 'Markers written before the erase no longer read back'], ['pattern-present', 'The disk reads back as it was overwritten'],
  ['wiped-areas-zero', 'The wiped areas read back as zeros'],
]);

function disk(d) {
  const colour = { erased: d.class === 'none' ? 'warn' : 'good', ignored: 'plain', skipped: 'warn' }[d.status] ?? 'bad';
  const standing = d.status !== 'erased' ? d.status : { purge: 'purged', clear: 'cleared' }[d.class] ?? 'not sanitized';
  const passes = [d.random_passes && `${count(d.random_passes)} × random data`, d.zeroized && 'zeros'].filter(Boolean).join(', then ');
  return panel(d.name, badge(standing, colour), facts(
    ['Drive', [d.model, `${bytes(d.size)} (${count(d.size)} bytes)`, d.transport, d.medium].filter(Boolean).join(', ')], ['Serial number', code(d.serial)], ['WWN', code(d.wwn)],
    ['Other paths', d.other_paths?.join(', ')], ['Reason', d.reason], ['Method', d.method && d.method + (passes && ` (${passes})`)], ['Passed over', lines(d.fallbacks)],
    ['Verification', [verifications.get(d.verification) ?? d.verification, d.verified_samples > 0 && ` (${plural(d.verified_samples, 'sample')})`]],
    ['Finished', d.finished_at && utc(d.finished_at) + (d.started_at ? `, after ${span((Date.parse(d.finished_at) - Date.parse(d.started_at)) / 1000)}` : '')],
    ['Caveat', d.caveat]));
}

export const certificatePage = {
  load: ({ ident }) => get(`ingot/v1/certificates/${ident}`),
  title: ({ certificate }) => `Erase certificate of ${certificate.node.name ?? certificate.node.uuid}`,
  stream: () => null,
  render({ certificate: c, signature }) {
    const [title, colour] = verdict(c.outcome);
    return h('article.certificate', null,
      h('div.heading', null, h('h1', null, 'Erase certificate'), h('div.actions', null, h('span', null,
        h('a.button', { href: address(`ingot/v1/certificates/${c.uuid}`), download: `erase-${c.uuid}.json` }, 'Download the signed file'),
        h('button.primary', { type: 'button', onclick: () => print() }, 'Print')))),
      h('section.why', { class: colour },
        h('p.verdict', null, title, c.class !== 'none' && `: ${c.class}, by NIST SP 800-88 Revision 1`), h('p', null, c.summary),
        c.error && h('p.error', null, c.error), lines(c.unseen?.map((place) => `Not seen: ${place}`))),
      panel('Machine', null, facts(
        ['Node', h('a', { href: link(`nodes/${c.node.uuid}`) }, c.node.name ?? c.node.uuid)], ['UUID', code(c.node.uuid)], ['Serial number', code(c.node.serial)],
        ['Serial number confirmed by', c.node.serial_confirmed_by], ['Step', code(c.step)], ['Agent', c.agent], ['Agent recognised by', c.agent_recognised_by],
        ['Issued', utc(c.issued_at)])),
      (c.disks ?? []).map(disk),
      panel('Signature', null, facts(['Certificate', code(c.uuid)], ['Key', code(c.key_id)], ['Ed25519', code(signature)],
        ['To check it', ['This page does not check the signature. The proof is the signed file: run ', code('ingot certificate verify'), ' on it.']])));
  },
};
