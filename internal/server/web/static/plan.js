// The plan in a dialog. It is always that of the request which the dialog would send.

import { send } from './api.js';
import { h, update } from './dom.js';

// typingPause spares the server a plan for each key, in milliseconds.
const typingPause = 150;

function describe({ plan, error }) {
  if (error) return h('p.muted', null, 'As things stand: ', error.message);
  const item = (step) => h('li', null, h('code', null, `${step.interface}.${step.step}`), step.limit_child_node_execution && ` on child ${step.limit_child_node_execution}`);
  return [
    plan.steps.length > 0 && [h('h3', null, 'It will run'), h('ol', null, plan.steps.map(item))],
    plan.notes.map((note) => h('p.muted', null, note)),
  ];
}

export function planView(node, action, form) {
  const element = h('div.plan');
  const ask = (fields) => send('POST', `ingot/v1/nodes/${node.uuid}/plan`, { target: action.target, ...fields });
  // shown has the fields that were planned, as text, and their plan or its error.
  let shown = null, timer, edits = 0;

  async function load(edit) {
    const result = {};
    try {
      const fields = form.read();
      result.fields = JSON.stringify(fields);
      result.plan = await ask(fields);
    } catch (error) {
      result.error = error;
    }
    if (edit !== edits) return;
    shown = result;
    update(element, describe(result));
  }

  return {
    element,
    // refresh takes the old plan away at once, and then asks for the new one.
    refresh() {
      const edit = ++edits;
      shown = null;
      update(element, []);
      clearTimeout(timer);
      if (action.kind === 'provision' && form.ready()) timer = setTimeout(() => load(edit), edit === 1 ? 0 : typingPause);
    },
    // confirmed returns the request with the digest of the plan on show, or of
    // a new plan if none is.
    async confirmed(fields) {
      const { plan, error } = shown?.fields === JSON.stringify(fields) ? shown : { plan: await ask(fields) };
      if (error) throw error;
      return { target: action.target, ...fields, digest: plan.digest };
    },
  };
}
