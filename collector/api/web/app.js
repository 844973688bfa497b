// Routing, and the refresh loop. A page is a function (parameters, site) that returns a view.
// A view is {element, title, refresh(firing), close?}; it throws if it cannot refresh.

import { alertView } from "./alert.js";
import { alertsView } from "./alerts.js";
import { Unreachable, askForToken, drawOffline, get, getNow, goOnline, hasToken } from "./api.js";
import { coverageView } from "./coverage.js";
import { demoControls } from "./demo.js";
import { fill, h } from "./dom.js";
import { goTo, localTime, setClock, updateAges } from "./format.js";
import { jobView } from "./job.js";
import { overview } from "./overview.js";
import { portView } from "./port.js";
import { portsView } from "./ports.js";
import { repairsView } from "./repairs.js";
import { reportView } from "./report.js";
import { settingsView } from "./settings.js";
import { silencesView } from "./silences.js";

const REFRESH_MS = 2500;
const STALE_MS = 12000;
const MOST_FIRING = 500;
const [main, banner, connection, count] = ["view", "banner", "connection", "firing"].map((id) =>
  document.getElementById(id),
);

const unloaded = h("p.panel.empty", "The collector was lost before this page was loaded. Waiting for it.");

let site, view, shownPage, demo, timer, lastFiring, liveAt, bannerText;
let drawnAt; // the time of what the view shows; null while it shows nothing
let turn = 0; // a reply to an earlier turn is dropped
let mayAskForToken = true;

function route() {
  const [path, query] = location.hash.slice(2).split(/\?(.*)/);
  const [page, id] = path.split("/");
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const views = new Map([
    ["alerts", id ? alertView : alertsView],
    ["coverage", coverageView],
    ["job", jobView],
    ["port", portView],
    ["ports", portsView],
    ["repairs", repairsView],
    ["report", reportView],
    ["settings", settingsView],
    ["silences", silencesView],
  ]);
  const focused = page === shownPage && main.contains(document.activeElement) && document.activeElement.name;
  view?.close?.();
  view = (views.get(page) ?? overview)({ ...parameters, ...(id && { id }) }, site);
  fill(main, view.element);
  [shownPage, drawnAt] = [page, null];
  // A filter is part of the address, so a change of one builds the page anew.
  if (focused) main.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus();
  else window.scrollTo(0, 0);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.page === page ? "page" : null;
}

async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const { time, ...traits } = await getNow("web/site.json");
    if (mine !== turn) return;
    goOnline();
    setClock(time);
    site = traits;
    if (site.shard) return showProblem("Shard", "This is a shard, and has no alerts. Open the page of a diagnoser.");
    if (!view) route();
    const firing = await get("api/v1/alerts", { state: "firing", limit: MOST_FIRING });
    if (mine !== turn) return;
    lastFiring = firing;
    followDemo();
    const [readiness] = await Promise.all([get("readyz"), view.refresh(firing), demo?.refresh()]);
    if (mine === turn) showLive(firing, readiness);
  } catch (error) {
    if (mine === turn && error instanceof Unreachable) await drawFromMemory();
    if (mine === turn) showFailure(error);
  } finally {
    if (mine === turn && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  }
}

/** A demo can be replaced by a real collector at the same address, and the other way round. */
function followDemo() {
  if (!site.demo) demo?.close();
  demo = site.demo ? (demo ?? demoControls(document.getElementById("demo"))) : null;
}

/** For a page that is opened while the collector is lost. */
async function drawFromMemory() {
  const wanted = view;
  if (drawnAt || !liveAt) return;
  const from = await drawOffline(liveAt, () => wanted.refresh(lastFiring)).catch(() => null);
  if (wanted !== view || drawnAt) return;
  drawnAt = from;
  if (!from) main.append(unloaded);
}

function showLive({ alerts, next }, { problems }) {
  drawnAt = liveAt = Date.now();
  unloaded.remove();
  const number = `${alerts.length}${next ? "+" : ""}`;
  const severity = alerts.some((alert) => alert.severity === "critical") ? "critical" : "warning";
  Object.assign(count, { textContent: number, hidden: !alerts.length, className: `count ${severity}` });
  document.title = `${alerts.length ? `(${number}) ` : ""}${view.title} · Fabricwatch`;
  const troubles = Object.entries(problems).map(([part, text]) => `${part}: ${text}`);
  showState("live", "Live", troubles.length ? `The collector is degraded. ${troubles.join("; ")}` : "");
}

function showFailure(error) {
  if (error.status === 401) {
    const reason = hasToken() ? "The collector did not accept that token." : "This collector needs a token.";
    const enter = async () => (mayAskForToken = await askForToken(reason)) && refresh();
    showProblem("Locked", reason, h("button", { onclick: enter }, "Enter a token"));
    if (mayAskForToken && !document.querySelector("dialog")) enter();
  } else if (error instanceof Unreachable) {
    showProblem("Not live", `${error.message} Trying again.`);
  } else if (error.message === "standby") {
    showProblem("Standby", "This diagnoser is on standby. Open the page of the active one.");
  } else if (error.message === "stalled") {
    showProblem("Not live", "The collector's engine has stalled.");
  } else {
    if (!error.status) console.error(error);
    showProblem("Not live", `The collector's answer cannot be shown: ${error.message}.`);
  }
}

function showProblem(state, text, button) {
  const old = drawnAt ? ` What you see is from ${localTime(drawnAt)}, and may no longer be true.` : "";
  document.title = `${state} · Fabricwatch`;
  showState("stale", state, text + old, button);
}

function showState(mode, state, text, button) {
  document.body.dataset.mode = mode;
  connection.textContent = state;
  banner.hidden = !text;
  if (text !== bannerText) fill(banner, text, button);
  bannerText = text;
}

document.getElementById("search").addEventListener("submit", goTo("#/ports"));
window.addEventListener("hashchange", async () => {
  // A dialog acts on the page that opened it.
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  turn++;
  if (view) route();
  if (document.body.dataset.mode === "stale") await drawFromMemory(); // a request may hang for seconds
  refresh();
});
window.addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(() => {
  updateAges();
  // Covers a tab that was in the background, a laptop that slept, and a request that hangs.
  if (document.body.dataset.mode === "live" && Date.now() - liveAt > STALE_MS) {
    showProblem(document.hidden ? "Paused" : "Not live", "Waiting for the collector.");
  }
}, 1000);
refresh();
