// The engine's API. Addresses are relative, because ingress serves us under a prefix.

const TOKEN = "ripresa-token";

export class Refusal extends Error {
  constructor(reply) {
    super(reply.error.message);
    this.code = reply.error.code;
    this.reply = reply;
  }
}

export const useToken = (token) => localStorage.setItem(TOKEN, token.trim());

/** Takes the token out of a link from `ripresa panel`, and out of the address bar. */
export function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return false;
  useToken(decodeURIComponent(location.hash.slice("#token=".length)));
  history.replaceState(null, "", "#/");
  return true;
}

export async function request(path, body, signal) {
  const headers = { "X-Ripresa": "1" };
  const token = localStorage.getItem(TOKEN);
  if (token && /^[ -~]+$/.test(token)) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  const method = body ? "POST" : "GET";
  const response = await fetch(`api/${path}`, { method, headers, signal, body: JSON.stringify(body) });
  if (response.ok) return response;
  // While the engine is down, ingress answers with a page of its own, and this throws.
  throw new Refusal(await response.json());
}

export const call = async (path, body, signal) => (await request(path, body, signal)).json();

/** Random enough for an ID. `crypto.randomUUID` is missing on plain HTTP, which most homes use. */
export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const command = (verb, fields) => call(`cmd/${verb}`, fields);

export async function download(path, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
