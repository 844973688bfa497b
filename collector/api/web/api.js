// Requests to the collector. Paths are relative, so the page also works under a proxy's prefix.

import { ask, field, h } from "./dom.js";

const READ_TIMEOUT_MS = 8000;
const WRITE_TIMEOUT_MS = 30000;
const MOST_REMEMBERED = 60;
const TOKENS = { read: "fabricwatch.token", write: "fabricwatch.write_token" };
const FROM_A_PROXY = [502, 503, 504]; // without JSON, which the collector's own refusals have

const remembered = new Map(); // the last reply to each read, the oldest first
let recalledFrom = null; // while the collector is lost: when the oldest reply that the page shows was fetched

export class Unreachable extends Error {}

class Refused extends Error {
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

/** While the collector is lost, the answer is the last one that it gave. */
export async function get(path, parameters) {
  const address = withQuery(path, parameters);
  if (recalledFrom !== null) {
    if (!remembered.has(address)) throw new Unreachable("The collector cannot be reached.");
    recalledFrom = Math.min(recalledFrom, remembered.get(address).at);
    return remembered.get(address).reply;
  }
  const reply = await getNow(address);
  remembered.delete(address);
  remembered.set(address, { reply, at: Date.now() });
  if (remembered.size > MOST_REMEMBERED) remembered.delete(remembered.keys().next().value);
  return reply;
}

export const getNow = (path, parameters) => requestJson("GET", withQuery(path, parameters), token("read", "write"));

/** A question that is too long for an address. It changes nothing, so it goes as a read does. */
export const askWith = (path, body) => requestJson("POST", path, token("read", "write"), { body });

/** A reply that may be long in coming, or a file: the response itself, with no time limit. */
export const fetchSlow = (path, parameters, signal) =>
  request("GET", withQuery(path, parameters), token("read", "write"), { signal });

/** Makes `get` answer from memory, until `goOnline`. Resolves to the time of the oldest reply that `draw` used. */
export async function drawOffline(liveAt, draw) {
  recalledFrom = liveAt;
  await draw();
  return recalledFrom ?? liveAt;
}

export function goOnline() {
  recalledFrom = null;
}

/** For `.catch`: a part that the page can do without, if it is not there or was never fetched. */
export const orElse = (fallback) => (error) =>
  error.status === 404 || (error instanceof Unreachable && recalledFrom !== null) ? fallback : Promise.reject(error);

/** For `.catch`: a wrong name, filter or time is the asker's to mend, and no fault of the collector. */
export const asProblem = (error) =>
  [400, 404, 422].includes(error.status) ? { problem: error.message } : Promise.reject(error);

/** For all tries from one dialog, so that a retry makes no second record. */
export const retryHeaders = () => ({ "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") });

/** A change may need another token than reading does, so a refusal asks for one and tries again. */
export async function send(method, path, body, headers) {
  const attempt = (given) => requestJson(method, path, given, { body, headers });
  try {
    return await attempt(token("write", "read")).catch((error) => {
      if (!wantsToken(error)) throw error;
      return withNewToken("write", "Changes need this collector's write token.", attempt, error);
    });
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    throw new Unreachable("The collector did not answer, so this may or may not have been saved.");
  } finally {
    window.dispatchEvent(new Event("refresh"));
  }
}

/** Resolves to whether one was given. */
export function askForToken(reason) {
  const attempt = (given) => requestJson("GET", "api/v1/alerts?limit=1", given);
  const cancelled = new Error();
  return withNewToken("read", reason, attempt, cancelled).then(
    () => true,
    (error) => error !== cancelled,
  );
}

export const hasToken = () => token("read", "write") !== null;

const token = (best, other) => sessionStorage.getItem(TOKENS[best]) ?? sessionStorage.getItem(TOKENS[other]);
const wantsToken = (error) => error.status === 401 || (error.status === 403 && error.message.includes("token"));

/** The dialog stays open until the collector takes a token, and only that one is kept. Gives what `attempt` gives. */
async function withNewToken(kind, reason, attempt, ifCancelled) {
  const input = h("input", { name: "token", type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const contents = [h("p", reason), field("Token", input), h("p.muted", "It is kept until you close this tab.")];
  let outcome;
  async function submit(form) {
    outcome = attempt(form.token.trim());
    await outcome.catch((error) => {
      if (error instanceof Unreachable) throw error;
      if (!wantsToken(error)) return;
      input.select();
      throw new Error(
        error.status === 403
          ? "That is the read token, which cannot change anything."
          : "The collector did not accept that token.",
      );
    });
    sessionStorage.setItem(TOKENS[kind], form.token.trim());
  }
  if (!(await ask("Token needed", contents, "Use token", submit))) throw ifCancelled;
  return outcome;
}

async function requestJson(method, path, bearer, options) {
  const signal = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS);
  return jsonOf(await request(method, path, bearer, { ...options, signal }));
}

async function request(method, path, bearer, { body, headers: given, signal }) {
  const headers = {
    ...given,
    ...(body && { "Content-Type": "application/json" }),
    ...(bearer && { Authorization: `Bearer ${bearer}` }),
  };
  const options = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(path, options).catch(unreachable);
  if (response.ok) return response;
  const reply = await jsonOf(response);
  if (!reply && FROM_A_PROXY.includes(response.status)) unreachable();
  throw new Refused(response.status, reply?.detail ?? reply?.status ?? `the reply was HTTP ${response.status}`);
}

async function jsonOf(response) {
  const text = await response.text().catch(unreachable);
  return text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
}

function unreachable() {
  throw new Unreachable("The collector cannot be reached.");
}
