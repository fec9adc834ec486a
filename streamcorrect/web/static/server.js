// Requests to routes.py. The tab's secret names its visit, and outlasts a reload.
const secret = () => [...crypto.getRandomValues(new Uint32Array(5))].map((part) => part.toString(36)).join("");

export const TAB = (sessionStorage.tab ??= secret());
export const address = (path) => new URL(`visits/${TAB}/${path}`, document.baseURI).href;

// An answer from the server, as opposed to none.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function request(path, options) {
  const response = await fetch(address(path), { cache: "no-store", ...options });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response;
}

export const get = async (path) => (await request(path)).json();
export const getFloats = async (path) => new Float32Array(await (await request(path)).arrayBuffer());

export async function post(path, body = {}) {
  return (await request(path, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) })).json();
}
