// Follows one event stream. An event only says that the page should read its
// data again, so a lost or late one does no harm.

import { address } from './api.js';

const retry = 3000;
// The server pings every 15 seconds.
const silence = 40_000;

let source, timer, following;

function show(text) {
  const light = document.getElementById('live');
  light.dataset.state = text.toLowerCase();
  if (light.textContent !== text) light.textContent = text;
}

function reconnectAfter(delay) {
  clearTimeout(timer);
  timer = setTimeout(() => {
    following.changed();
    connect();
  }, delay);
}

function connect() {
  source?.close();
  clearTimeout(timer);
  // A browser has six connections to a server, so hidden tabs give theirs up.
  if (!following || document.hidden) return show('');
  source = new EventSource(address(following.path));
  for (const kind of ['refetch', 'node', 'ping']) {
    source.addEventListener(kind, () => {
      show('Live');
      reconnectAfter(silence);
      following.changed();
    });
  }
  source.onerror = () => {
    source.close();
    show('Reconnecting');
    reconnectAfter(retry);
  };
}

// follow calls changed whenever the stream at path has news. A null path stops it.
export function follow(path, changed) {
  if (path === (following?.path ?? null)) return;
  following = path && { path, changed };
  connect();
}

document.addEventListener('visibilitychange', connect);
