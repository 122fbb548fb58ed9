// What some actions must ask for. A form has its fields; ready() says whether
// a plan can be asked for; read() gives the members that it adds to the request;
// and prepare() does what must come before that.

import { get, optional, send } from './api.js';
import { h, update } from './dom.js';

const field = (title, control) => h('label', null, h('span', null, title), control);

export const plainForm = () => ({ fields: [], ready: () => true, read: () => ({}), prepare: () => {} });

export function reasonForm() {
  const reason = h('input', { name: 'reason', maxlength: 1000, autocomplete: 'off' });
  return { ...plainForm(), fields: field('Reason', reason), read: () => ({ reason: reason.value.trim() }) };
}

export function passwordForm() {
  const password = h('input', { name: 'rescue_password', type: 'password', required: true, maxlength: 256, autocomplete: 'new-password' });
  return { ...plainForm(), fields: field('Password for the user rescue', password), ready: () => false, read: () => ({ rescue_password: password.value }) };
}

export function imageForm(node, action, changed) {
  const info = node.instance_info;
  const input = (name, value) => h('input', { name, value, autocomplete: 'off', spellcheck: 'false', oninput: changed });
  const source = input('image_source', info.image_source), checksum = input('image_checksum', info.image_os_hash_value ?? info.image_checksum);
  const edited = () => [source, checksum].some((control) => control.value !== control.defaultValue);
  return {
    ...plainForm(),
    fields: [field('Image address', source), field('Its checksum, or the address of a file of checksums', checksum)],
    // A plan goes by what is stored.
    ready: () => !edited() && source.value !== '',
    async prepare() {
      if (!edited()) return;
      const values = [source, checksum].map((control) => [control.name, control.value.trim()]);
      const { instance_info: stored } = await get(`v1/nodes/${node.uuid}`);
      // A hash of the former image would count for more than the new checksum.
      const outdated = ['image_source', 'image_checksum', 'image_os_hash_algo', 'image_os_hash_value'].filter((key) => key in stored);
      await send('PATCH', `v1/nodes/${node.uuid}`, [
        ...outdated.map((key) => ({ op: 'remove', path: `/instance_info/${key}` })),
        ...values.filter(([, value]) => value).map(([key, value]) => ({ op: 'add', path: `/instance_info/${key}`, value })),
      ]);
    },
  };
}

export function stepsForm(node, { target }, changed) {
  const list = h('textarea', { name: 'steps', rows: 4, spellcheck: 'false', oninput: changed, placeholder: '[{"interface": "deploy", "step": "erase_devices"}]' });
  const menu = h('select', { name: 'offer', onchange: choose }, h('option', { value: '' }, 'Choose…'));
  const hint = h('div.muted');
  let offers = [];

  function steps() {
    try {
      const parsed = JSON.parse(list.value || '[]');
      if (Array.isArray(parsed)) return parsed;
    } catch {
      // The one message below serves for both faults.
    }
    throw new Error('The steps are not a JSON list.');
  }

  const chosen = () => offers[menu.selectedIndex - 1];

  function choose() {
    const offer = chosen();
    list.disabled = Boolean(offer?.runbook);
    add.hidden = !offer?.step;
    update(hint, Object.entries(offer?.argsinfo ?? {}).map(([name, arg]) => h('p', null, h('code', null, name), arg.required ? ' (required): ' : ': ', arg.description)));
    changed();
  }

  const add = h('button', { type: 'button', hidden: true, onclick() {
    const offer = chosen(), required = Object.entries(offer.argsinfo ?? {}).filter(([, arg]) => arg.required);
    const args = required.length ? Object.fromEntries(required.map(([name]) => [name, null])) : undefined;
    try {
      list.value = `[${[...steps(), { interface: offer.interface, step: offer.step, args }].map((step) => JSON.stringify(step)).join(',\n ')}]`;
    } finally {
      changed();
    }
  } }, 'Add the step');

  Promise.all([get(`ingot/v1/nodes/${node.uuid}/steps`), get('v1/runbooks', { detail: true })].map(optional)).then(([offered, { runbooks = [] }]) => {
    const fitting = runbooks.filter((book) => [book.name, ...(book.traits ?? [])].some((trait) => node.traits.includes(trait)));
    offers = [...fitting.map((book) => ({ runbook: book.name })), ...(offered[target] ?? [])];
    menu.append(...offers.map((offer) => h('option', null, offer.runbook ? `Runbook ${offer.runbook}` : `${offer.interface}.${offer.step}`)));
  }, (error) => update(hint, error.message));

  return {
    ...plainForm(),
    fields: [h('div.pick', null, field('A runbook or a step', menu), add), hint, field('Steps, in order', list)],
    ready: () => list.disabled || list.value.trim() !== '',
    read: () => (list.disabled ? { runbook: chosen().runbook } : { [`${target}_steps`]: steps() }),
  };
}
