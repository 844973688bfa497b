// Requests to the collector. Paths are relative, so the page also works under a proxy's prefix.

import { ask, field, h } from "./dom.js";

const TIMEOUT_MS = 8000;
const TOKEN = "fabricwatch.token";

export class Unreachable extends Error {}

export class Refused extends Error {
  constructor(status, detail) {
    super(Array.isArray(detail) ? detail.map((each) => `${each.loc.at(-1)}: ${each.msg}`).join("; ") : detail);
    this.status = status;
  }
}

/** Without the parameters that are empty. */
export function withQuery(path, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return query ? `${path}?${query}` : path;
}

export const get = (path, parameters) => request("GET", withQuery(path, parameters));

/** A change may need another token than reading does, so a refusal asks for one and tries again. */
export async function send(method, path, body) {
  for (;;) {
    try {
      const reply = await request(method, path, body);
      window.dispatchEvent(new Event("refresh"));
      return reply;
    } catch (error) {
      const wantsToken = error.status === 401 || (error.status === 403 && error.message.includes("token"));
      if (!wantsToken || !(await askForToken("Changes need this collector's write token."))) throw error;
    }
  }
}

export function askForToken(reason) {
  const input = h("input", { name: "token", type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const contents = [h("p", reason), field("Token", input), h("p.muted", "It is kept until you close this tab.")];
  return ask("Token needed", contents, "Use token", ({ token }) => sessionStorage.setItem(TOKEN, token.trim()));
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

async function request(method, path, body) {
  const headers = {
    ...(body && { "Content-Type": "application/json" }),
    ...(hasToken() && { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` }),
  };
  const options = { method, headers, body: JSON.stringify(body), cache: "no-store" };
  let response, text;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await response.text();
  } catch {
    throw new Unreachable("The collector cannot be reached.");
  }
  const isJson = text && response.headers.get("Content-Type")?.includes("json");
  const reply = isJson ? JSON.parse(text) : null;
  if (response.ok) return reply;
  throw new Refused(response.status, reply?.detail ?? reply?.status ?? `the reply was HTTP ${response.status}`);
}
