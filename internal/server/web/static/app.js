// Picks the page that the address names, and keeps it up to date. A page has
// load(route), which reads the API, and title, stream and render, which take
// what it read.

import { get } from './api.js';
import { certificatePage, certificatesPage } from './certificates.js';
import { h, update } from './dom.js';
import { fleetPage } from './fleet.js';
import { listPage } from './list.js';
import { follow } from './live.js';
import { nodePage } from './node.js';
import { link, narrow } from './widgets.js';

const [main, search, trouble] = ['main', 'search', 'trouble'].map((id) => document.getElementById(id));

function readRoute() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  const [first, ident, tab] = path.split('/');
  const section = first || 'fleet';
  const pages = new Map([['fleet', [fleetPage]], ['nodes', [listPage, nodePage]], ['certificates', [certificatesPage, certificatePage]]]);
  return {
    section, tab, page: pages.get(section)?.[ident ? 1 : 0], params: Object.fromEntries(new URLSearchParams(query)),
    // Names and UUIDs have only these characters, and nothing else may reach a path of the API.
    ident: /^(?!\.+$)[\w.~-]+$/.test(ident ?? '') ? ident : '%20',
  };
}

// shown is the route on the screen and its data; wanted is the one in the address.
let wanted, shown;

function draw() {
  if (!shown) return;
  document.title = `${shown.route.page.title(shown.data)} · Ingot`;
  update(main, shown.route.page.render(shown.data, shown.route));
}

const headings = { 401: 'Log in to go on', 403: 'Your role does not allow this', 404: 'Not found' };

let retry;

function fail(route, error) {
  const lasting = error.status >= 400 && error.status < 500;
  if (!error.status && error.status !== 0) console.error(error);
  clearTimeout(retry);
  if (lasting) follow(null);
  else retry = setTimeout(refresh, 3000);
  trouble.hidden = lasting || shown?.route !== route;
  if (!trouble.hidden) return update(trouble, `${error.message} What you see may be out of date.`);
  shown = null;
  document.title = 'Ingot';
  update(main, h('div.empty', null,
    h('h1', null, headings[error.status] ?? 'This page cannot be shown'), h('p', null, error.message),
    error.status === 401 ? h('button', { onclick: () => location.reload() }, 'Log in') : h('a', { href: link('nodes') }, 'See all nodes')));
}

let loads = 0;

// Only the newest load may draw, since replies can overtake each other.
async function load() {
  const route = wanted, mine = ++loads;
  try {
    if (!route.page) throw { status: 404, message: 'There is no such page.' };
    const data = await route.page.load(route);
    if (mine !== loads) return;
    const moved = shown && (shown.route.page !== route.page || shown.route.ident !== route.ident);
    const turned = shown && ['offset', 'marker'].some((name) => shown.route.params[name] !== route.params[name]);
    shown = { route, data };
    trouble.hidden = true;
    draw();
    if (moved && document.activeElement !== search) main.focus({ preventScroll: true });
    if (moved || turned) scrollTo(0, 0);
    follow(route.page.stream(data), refresh);
    showCaller();
  } catch (error) {
    if (mine === loads) fail(route, error);
  }
}

let loading = false, stale = false;

// refresh loads at once, and then rests in proportion to the work that it made,
// so that a busy fleet cannot have its pages keep the server busy too.
async function refresh() {
  stale = true;
  if (loading) return;
  for (loading = true; stale;) {
    stale = false;
    const began = performance.now();
    await load();
    const rest = Math.max(wanted.page === nodePage ? 100 : 500, 4 * (performance.now() - began));
    await new Promise((resume) => setTimeout(resume, Math.min(rest, 5000)));
  }
  loading = false;
}

let callerAsked = false;

async function showCaller() {
  if (callerAsked) return;
  callerAsked = true;
  const { caller } = await get('ingot/v1/summary').catch(() => ({}));
  if (!caller) return;
  const grant = caller.roles.join(', ') + (caller.project ? ` in ${caller.project}` : '');
  update(document.getElementById('caller'), h('bdi', null, caller.user), ' ', h('small', null, grant));
}

function navigate() {
  wanted = readRoute();
  document.querySelector('dialog')?.close();
  for (const a of document.querySelectorAll('#bar nav a')) a.ariaCurrent = a.dataset.section === wanted.section ? 'page' : null;
  if (document.activeElement !== search) search.value = (wanted.page === listPage && wanted.params.q) || '';
  return load();
}

let typing;

function find() {
  clearTimeout(typing);
  const listing = wanted.page === listPage;
  const target = link('nodes', { ...(listing && wanted.params), q: search.value.trim(), offset: '' });
  history[listing ? 'replaceState' : 'pushState'](null, '', target);
  return navigate();
}

search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(find, 80);
};

const rowLinks = () => [...main.querySelectorAll('tbody th a')];

// Enter opens the only match, or goes to the first of several.
document.getElementById('find').onsubmit = async (event) => {
  event.preventDefault();
  await find();
  // A live update may have overtaken that load.
  while (shown && shown.route !== wanted) await new Promise(requestAnimationFrame);
  const rows = rowLinks();
  rows[0]?.focus();
  if (rows.length === 1) rows[0].click();
};

document.getElementById('skip').onclick = () => main.focus();

document.addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog')) return;
  const rows = rowLinks(), at = rows.indexOf(document.activeElement);
  const writing = event.target.matches('input, textarea, select');
  const arrow = at >= 0 || event.target === search ? { ArrowDown: 1, ArrowUp: -1 }[event.key] : 0;
  const step = arrow || (!writing && { j: 1, k: -1 }[event.key]);
  if (step) rows[at + step]?.focus();
  else if (event.key === '/' && !writing) search.focus(), search.select();
  else return;
  event.preventDefault();
});

addEventListener('hashchange', navigate);
narrow.addEventListener('change', draw);
// Ages and running times count on between updates.
setInterval(() => document.hidden || draw(), 1000);
navigate();
