// Calls the API of the server that the pages came from. The browser asks for
// the login and keeps it; no script ever sees the password.

const root = new URL('..', location.origin + location.pathname);

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let skew = 0;

// now is the time by the server's clock, which all the shown times go by.
export const now = () => Date.now() + skew;

// query leaves out the parameters that are not set.
export function query(parameters) {
  const text = String(new URLSearchParams(Object.entries(parameters ?? {}).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const address = (path, parameters) => new URL(path + query(parameters), root);

function explain(status, text) {
  try {
    const outer = JSON.parse(text);
    const inner = outer.error ?? JSON.parse(outer.error_message);
    return inner.faultstring ?? inner.description ?? inner.message;
  } catch {
    return `The server answered with status ${status}.`;
  }
}

// exchange returns the text of a reply.
export async function exchange(method, url, body) {
  let response, text;
  try {
    response = await fetch(url, {
      method, cache: 'no-store', body: body && JSON.stringify(body), signal: AbortSignal.timeout(120_000),
      headers: { 'X-OpenStack-Ironic-API-Version': 'latest', 'Content-Type': 'application/json' },
    });
    text = await response.text();
  } catch {
    throw new Refusal(0, method === 'GET' ? 'The server does not answer.' : 'The server did not answer. It may still have done what was asked.');
  }
  // The header has whole seconds, so a small difference means nothing.
  const difference = Date.parse(response.headers.get('Date')) - Date.now();
  skew = Math.abs(difference) > 3000 ? difference : 0;
  if (!response.ok) throw new Refusal(response.status, explain(response.status, text));
  return text;
}

export const get = async (path, parameters) => JSON.parse(await exchange('GET', address(path, parameters)));

export const send = async (method, path, body) => JSON.parse((await exchange(method, address(path), body)) || 'null');

// optional is for a part of a page that may be absent or closed to the caller.
export const optional = (reply) => reply.catch((error) => {
  if (error.status === 403 || error.status === 404) return { refused: error.status };
  throw error;
});
