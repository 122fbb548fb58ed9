// What has happened to a node, newest first.

import { get, optional } from './api.js';
import { h } from './dom.js';
import { span, utc } from './format.js';
import { classify } from './states.js';
import { absent, badge, link, pageLink, panel, table } from './widgets.js';

const size = 100;

// isWait is true of the steps in and out of a wait state, which come by the dozen.
function isWait({ event, event_type: type }) {
  const ends = type === 'transition' ? event.split(' -> ').map(classify) : [];
  return ends.length === 2 && ends.every(({ stage, mode }) => stage === ends[0].stage && ['running', 'waiting'].includes(mode));
}

function wording({ event, event_type: type }) {
  if (type === 'transition') return h('b', null, event.replace(' -> ', ' → '));
  const [, certificate, verdict] = /^Erase certificate ([0-9a-f-]{36})(:.*)$/s.exec(event) ?? [];
  if (certificate) return [h('a', { href: link(`certificates/${certificate}`) }, 'Erase certificate'), verdict];
  const [, step, report] = /^(Step \S+) reports (.{80,})$/s.exec(event) ?? [];
  return step ? h('details', null, h('summary', null, `${step} made a report`), h('code', null, report)) : event;
}

const what = (e) => [e.severity !== 'INFO' && [badge(e.severity.toLowerCase(), e.severity === 'ERROR' ? 'bad' : 'warn'), ' '], wording(e)];

const columns = [
  ['Time', (e) => h('time', { datetime: e.created_at }, utc(e.created_at)), 'stamp'], ['Event', what, 'prose'],
  // The duration of a transition is that of the state before it.
  ['Took', (e) => e.event_type !== 'transition' && e.duration_seconds != null && span(e.duration_seconds), 'since wide'],
  ['By', (e) => e.user, 'wide short'], ['Server', (e) => e.conductor, 'wide short'],
];

export const historyTab = {
  load: (uuid, { marker }) => optional(get(`v1/nodes/${uuid}/history`, { detail: true, sort_dir: 'desc', limit: size, marker })),
  render(node, reply, { marker, waits }) {
    const path = `nodes/${node.uuid}/history`, entries = reply.history ?? [];
    const toggle = entries.some(isWait) && h('a', { href: link(path, { marker, waits: !waits && 'shown' }) }, waits ? 'Hide the waits' : 'Show the waits');
    return [
      panel('History', toggle, entries.length ? table(columns, entries.filter((e) => waits || !isWait(e)), (e) => e.uuid) : absent(reply, marker ? 'There is nothing older.' : 'Nothing has happened to this node yet.')),
      (marker || reply.next) && h('nav.pager', { 'aria-label': 'Pages of the history' }, h('span'),
        pageLink('Newest', marker && link(path, { waits })), pageLink('Older', reply.next && link(path, { marker: entries.at(-1).uuid, waits }))),
    ];
  },
};
