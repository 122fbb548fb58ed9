// Draws the life cycle: across, or downward on a narrow screen.

import { h, svg } from './dom.js';
import { count } from './format.js';
import { classify, passing, stages, statesOf, tone } from './states.js';
import { link, narrow } from './widgets.js';

// A path runs from one stage to another. It leaves or enters `active` off
// centre, by shift columns, and turns once where the two are not in line.
const paths = [
  ['enroll', 'verify'], ['verify', 'manageable'], ['manageable', 'clean', { both: true }], ['clean', 'available'], ['available', 'deploy'],
  ['deploy', 'active'], ['active', 'rescuing'], ['rescuing', 'rescue'], ['manageable', 'inspect', { both: true }],
  ['manageable', 'adopt'], ['adopt', 'active', { shift: -0.15 }], ['rescue', 'unrescue'], ['unrescue', 'active', { shift: 0.15 }],
  ['active', 'undeploy', { shift: -0.15 }], ['undeploy', 'clean'], ['active', 'service', { shift: 0.15, both: true }],
];

const layouts = {
  across: { size: [1120, 172], box: [96, 40], point: ([column, row]) => [52 + column * 127, 24 + row * 62] },
  down: { size: [348, 560], box: [96, 40], point: ([column, row]) => [52 + row * 122, 24 + column * 64] },
};

function arrow(layout, [from, to, { shift = 0, both } = {}]) {
  const [start, end] = [from, to].map((name) => [stages[name].place[0] + (name === 'active' ? shift : 0), stages[name].place[1]]);
  const corner = start[1] === 1 ? [start[0], end[1]] : [end[0], start[1]];
  const points = (start[0] === end[0] || start[1] === end[1] ? [start, end] : [start, corner, end]).map(layout.point);
  const toEdge = (point, next) => point.map((value, axis) => value + Math.sign(next[axis] - value) * (layout.box[axis] / 2 + 2));
  const line = [toEdge(points[0], points[1]), ...points.slice(1, -1), toEdge(points.at(-1), points.at(-2))];
  return svg('polyline', { points: line.join(' '), 'marker-end': 'url(#tip)', 'marker-start': both && 'url(#tip)' });
}

// describe(stage) gives a box its class, and perhaps a second line and a link.
function diagram(summary, describe) {
  const layout = narrow.matches ? layouts.down : layouts.across, [width, height] = layout.box;
  const boxes = Object.entries(stages).map(([name, stage]) => {
    const [x, y] = layout.point(stage.place), { style, detail, href, title } = describe(name);
    return svg(href ? 'a' : 'g', { class: `stage ${stage.rest ? 'rest' : 'work'} ${style}`, href, 'aria-label': title, 'data-key': name },
      svg('rect', { x: x - width / 2, y: y - height / 2, width, height, rx: stage.rest ? 6 : height / 2 }),
      svg('text', { x, y: detail ? y - 3 : y + 4 }, name),
      detail && svg('text', { x, y: y + 12, class: 'detail' }, detail));
  });
  return h('div.diagram', null, svg('svg', { viewBox: `0 0 ${layout.size.join(' ')}`, ...summary },
    svg('marker', { id: 'tip', viewBox: '0 0 8 8', refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: 'auto-start-reverse' },
      svg('path', { d: 'M0 0L8 4L0 8z' })),
    paths.map((path) => arrow(layout, path)), boxes));
}

export function nodeDiagram({ provision_state: state, target_provision_state: target }) {
  const { stage, mode } = classify(state), goal = passing(state) && classify(target).stage;
  return diagram({ role: 'img', 'aria-label': `The node is in the state ${state}${goal ? `, on its way to ${target}` : ''}.` }, (name) => {
    if (name === stage) return { style: `here ${tone(state)}`, detail: mode !== 'rest' && mode };
    return name === goal ? { style: 'goal', detail: 'target' } : { style: 'idle' };
  });
}

export function fleetDiagram(counts) {
  return diagram({ role: 'group', 'aria-label': 'The nodes at each stage of the life cycle' }, (name) => {
    const states = statesOf(name), failed = counts[stages[name].failed] ?? 0;
    const all = states.reduce((sum, state) => sum + (counts[state] ?? 0), 0);
    if (!all) return { style: 'idle' };
    const detail = [
      all > failed && svg('tspan', null, count(all - failed)), all > failed && failed > 0 && ' + ',
      failed > 0 && svg('tspan', { class: 'failures' }, `${count(failed)} failed`),
    ];
    return {
      style: `filled ${all > failed ? tone(states[0]) : 'bad'}`, detail, href: link('nodes', { state: states.join(',') }),
      title: `${name}: ${count(all)}${failed ? `, of which ${count(failed)} failed` : ''}`,
    };
  });
}
