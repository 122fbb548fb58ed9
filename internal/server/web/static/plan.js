// The plan in a dialog. It is always that of the request which the dialog would send.

import { send } from './api.js';
import { h, update } from './dom.js';

/**
 * @typedef {{interface: string, step: string, limit_child_node_execution?: string[]}} Step
 * @typedef {{steps: Step[], notes: string[], digest: string}} Plan
 * @typedef {Record<string, unknown>} Fields The members that a form adds to the request.
 * @typedef {{plan: Plan, error?: undefined} | {plan?: undefined, error: Error}} Answer
 * @typedef {Answer & {fields?: string}} Shown An answer, with the fields that were planned, as text.
 */

// typingPause spares the server a plan for each key, in milliseconds.
const typingPause = 150;

/** @param {Answer} answer */
function describe({ plan, error }) {
  if (error) return h('p.muted', null, 'As things stand: ', error.message);
  /** @param {Step} step */
  const item = (step) => h('li', null, h('code', null, `${step.interface}.${step.step}`), step.limit_child_node_execution && ` on child ${step.limit_child_node_execution}`);
  return [
    plan.steps.length > 0 && [h('h3', null, 'It will run'), h('ol', null, plan.steps.map(item))],
    plan.notes.map((note) => h('p.muted', null, note)),
  ];
}

/**
 * @param {{uuid: string}} node
 * @param {{kind: string, target: string}} action
 * @param {{ready(): boolean, read(): Fields}} form
 */
export function planView(node, action, form) {
  const element = h('div.plan');
  /** @type {(fields: Fields) => Promise<Plan>} */
  const ask = (fields) => send('POST', `ingot/v1/nodes/${node.uuid}/plan`, { target: action.target, ...fields });
  /** @type {Shown | null} */
  let shown = null;
  let timer = 0;
  let edits = 0;

  /** @param {number} edit */
  async function load(edit) {
    /** @type {Shown} */
    let result;
    let planned;
    try {
      const fields = form.read();
      planned = JSON.stringify(fields);
      result = { fields: planned, plan: await ask(fields) };
    } catch (error) {
      result = { fields: planned, error: /** @type {Error} */ (error) };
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
    /** @param {Fields} fields */
    async confirmed(fields) {
      /** @type {Answer} */
      const { plan, error } = shown?.fields === JSON.stringify(fields) ? shown : { plan: await ask(fields) };
      if (error) throw error;
      return { target: action.target, ...fields, digest: plan.digest };
    },
  };
}
