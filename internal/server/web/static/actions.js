// The buttons for what the server says can be done now, and the dialog that
// each must pass through.

import { get, send } from './api.js';
import { announce, h } from './dom.js';
import { capital } from './format.js';
import { imageForm, passwordForm, plainForm, reasonForm, stepsForm } from './forms.js';
import { planView } from './plan.js';
import { classify } from './states.js';
import { label, stateBadge } from './widgets.js';

// A risky action can destroy data or stop a workload. One that destroys a
// tenant's system is confirmed by typing the node's name.
const wording = {
  provide: { risky: true },
  clean: { risky: true, form: stepsForm },
  deploy: { risky: true, form: imageForm },
  rebuild: { risky: true, typed: true, form: imageForm },
  undeploy: { risky: true, typed: true },
  rescue: { risky: true, form: passwordForm },
  service: { risky: true, form: stepsForm },
  abort: { risky: true },
  unhold: { risky: true },
  'power off': { risky: true },
  rebooting: { title: 'Reboot', risky: true },
  set: { title: 'Begin maintenance', form: reasonForm },
  unset: { title: 'End maintenance' },
};

const titleOf = ({ target }) => wording[target]?.title ?? capital(target);

// request is for the actions that have no plan.
function request(node, { kind, target }, fields) {
  const path = `v1/nodes/${node.uuid}`;
  if (kind === 'power') return send('PUT', `${path}/states/power`, { target });
  return target === 'set' ? send('PUT', `${path}/maintenance`, fields) : send('DELETE', `${path}/maintenance`);
}

// situation is what a confirmation was given for. Work goes in and out of its
// wait state. At rest, the time tells one deployment from a later one.
function situation(node) {
  const { stage, mode } = classify(node.provision_state);
  const working = mode === 'waiting' || mode === 'running';
  return [stage, working ? 'running' : [mode, node.provision_updated_at], node.instance_uuid].join();
}

async function checkUnchanged(node) {
  const current = await get(`v1/nodes/${node.uuid}`);
  if (situation(current) !== situation(node)) throw new Error(`The node has changed meanwhile, and is in the state "${current.provision_state}". Nothing was done.`);
}

function confirm(node, action) {
  const { risky, typed, form: makeForm = plainForm } = wording[action.target] ?? {};
  const problem = h('p.error', { role: 'alert' });
  const form = makeForm(node, action, () => plan.refresh());
  const plan = planView(node, action, form);
  async function carryOut() {
    const fields = form.read();
    await checkUnchanged(node);
    if (action.kind !== 'provision') return request(node, action, fields);
    await form.prepare();
    const confirmed = await plan.confirmed(fields);
    // The digest guards the time from the plan on, and this check the time before.
    await checkUnchanged(node);
    return send('POST', `ingot/v1/nodes/${node.uuid}/plan/run`, confirmed);
  }
  const name = typed && h('input', { name: 'confirmation', required: true, autocomplete: 'off', spellcheck: 'false' });
  const go = h('button', { class: risky ? 'danger' : 'primary' }, titleOf(action));
  const cancel = h('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  let sending = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (sending) return;
    go.ariaDisabled = sending = true;
    try {
      if (typed && name.value.trim() !== label(node)) throw new Error('That is not the name of this node.');
      await carryOut();
      announce(`${titleOf(action)}: accepted`);
      dialog.close();
    } catch (error) {
      problem.textContent = error.message;
      plan.refresh();
      // The dialog may have been closed while the request was on its way.
      if (!dialog.open) show();
    }
    go.ariaDisabled = sending = false;
  }
  const dialog = h('dialog', { 'aria-labelledby': 'question', 'aria-describedby': 'effect' }, h('form', { onsubmit },
    h('h2', { id: 'question' }, `${titleOf(action)}${action.kind === 'maintenance' ? ' of' : ''} ${label(node)}?`),
    action.to && action.to !== node.provision_state && h('p', null, stateBadge(node.provision_state), ' → ', stateBadge(action.to)),
    h('p', { id: 'effect' }, action.effect), form.fields,
    typed && h('label', null, h('span', null, 'Type ', h('code', null, label(node)), ' to confirm'), name),
    // What arrives later goes below the buttons, so that they never move under the pointer.
    h('footer', null, cancel, go), problem, plan.element));
  dialog.addEventListener('close', () => dialog.remove());
  function show() {
    document.body.append(dialog);
    dialog.showModal();
    // The key that opened a risky dialog must not be able to confirm it by repeating.
    ([...dialog.querySelectorAll('input, select')].find((control) => !control.value) ?? (risky ? cancel : go)).focus();
  }
  show();
  plan.refresh();
}

// explain says why an action is closed, for those who cannot hover over its button.
function explain(action) {
  const dialog = h('dialog', { 'aria-labelledby': 'question' }, h('form', { onsubmit: (event) => { event.preventDefault(); dialog.close(); } },
    h('h2', { id: 'question' }, `${titleOf(action)} is not possible now`), h('p', null, action.obstacle), h('footer', null, h('button', null, 'Close'))));
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

// usual is the step forward from each state.
const usual = { enroll: 'manage', manageable: 'provide', available: 'deploy', rescue: 'unrescue' };

export function actionButtons(node, actions) {
  if (!actions.length) return h('p.actions.muted', null, 'Your role can only read this node.');
  const button = (action) => h('button', {
    type: 'button', 'data-key': action.target, title: action.obstacle ?? action.effect, 'aria-disabled': action.obstacle && 'true',
    class: !action.obstacle && [!node.maintenance && usual[node.provision_state], 'unhold'].includes(action.target) && 'primary',
    onclick: () => (action.obstacle ? explain(action) : confirm(node, action)),
  }, titleOf(action));
  return h('div.actions', { role: 'group', 'aria-label': 'Actions' },
    [true, false].map((verbs) => h('span', null, actions.filter((action) => (action.kind === 'provision') === verbs).map(button))));
}
