// The steps of the work under way or, at rest, of the last work.

import { h } from './dom.js';
import { bytes, capital, span } from './format.js';
import { passing } from './states.js';
import { absent, ago, panel, secondsSince } from './widgets.js';

const item = (state, name, seconds, ...more) => h('li', { class: state, 'aria-current': state === 'running' && 'step' },
  h('span.step', null, name, h('span.unseen', null, ` (${state})`)), seconds != null && h('span.took', null, span(seconds)), more);

function transfer({ activity, done, total }) {
  const amount = total > 0 ? `${bytes(done)} of ${bytes(total)} (${Math.floor(100 * done / total)}%)` : bytes(done);
  return h('div.transfer', null, h('progress', { 'aria-label': activity, max: total > 0 && total, value: total > 0 && done }),
    h('span', null, `${capital(activity)}: ${amount}`));
}

function underWay(progress, readAt) {
  const done = progress.steps.filter((step) => step.state === 'done').length;
  const place = progress.tidying_up ? 'Tidying up after a failure' : `Step ${Math.min(done + 1, progress.steps.length)} of ${progress.steps.length}`;
  return panel('Steps', h('span.muted', null, `${place}, ${span(secondsSince(progress.started_at))} so far`),
    h('ol.timeline', null, progress.steps.map((step) => {
      const name = step.interface ? h('code', null, `${step.interface}.${step.step}`) : capital(step.step.replace('in_band', 'in-band').replaceAll('_', ' '));
      if (step.state !== 'running') return item(step.state, name, step.seconds);
      return item('running', name, (step.seconds ?? 0) + (performance.now() - readAt) / 1000,
        progress.bytes ? transfer(progress.bytes) : progress.phase && h('div.transfer', null, capital(progress.phase)));
    })));
}

// lastWork reads history, newest first, back to where the node last left a state of rest.
function lastWork(history) {
  const steps = [];
  for (const entry of history) {
    const step = /^Step (\S+) done$/.exec(entry.event)?.[1];
    if (entry.event_type === 'transition') {
      const [from, to] = entry.event.split(' -> ');
      if (!passing(to)) steps.unshift(item('state', `Reached ${to}`));
      if (!passing(from)) return { entry, steps: [item('state', `Left ${from}`), steps] };
    } else if (step) {
      steps.unshift(item('done', h('code', null, step), entry.duration_seconds ?? 0));
    } else if (entry.severity === 'ERROR' && steps.length) {
      const failed = / step (\w+\.\w+)/.exec(entry.event)?.[1];
      steps.unshift(item('failed', failed ? h('code', null, failed) : 'Failed', entry.duration_seconds));
    }
  }
  return { steps };
}

export function timeline({ progress, past, readAt }) {
  if (progress.operation) return underWay(progress, readAt);
  const { entry, steps } = lastWork(past.history ?? []);
  return panel('Steps', entry && h('span.muted', null, 'Last work, begun ', ago(entry.created_at), entry.user && [' by ', h('bdi', null, entry.user)]),
    steps.length ? h('ol.timeline', null, steps) : absent(past, 'No work has run on this node yet.'));
}
