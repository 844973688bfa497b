// The alert list. Its filters live in the address, so that a view can be shared.

import { Unreachable, asProblem, get, withQuery } from "./api.js";
import { otherDevices } from "./devices.js";
import { field, h, region, select, table } from "./dom.js";
import { age, alertUrl, badge, duration, goTo, gpuHours, inWords, place, words } from "./format.js";

const STATES = { firing: "Firing", resolved: "Resolved", all: "All" };
const SEVERITIES = { "": "Any", critical: "Critical", warning: "Warning" };
const ORDERS = { "": "Newest first", cost: "Costliest first" };
const PERIODS = { "": "Any time", "1h": "Last hour", "12h": "Last 12 hours", "1d": "Last day", "7d": "Last week" };

export function alertsView({ state = "firing", kind, severity, device, since, sort, cursor }, site) {
  const filters = { state, kind, severity, device, since, sort };
  const form = h(
    "form.filters",
    { onchange: goTo("#/alerts"), onsubmit: goTo("#/alerts") },
    field("State", select("state", STATES, state)),
    field("Severity", select("severity", SEVERITIES, severity)),
    field("Kind", select("kind", kindOptions(site), kind)),
    field("Firing in", select("since", PERIODS, since)),
    field("Order", select("sort", ORDERS, sort)),
    field("Device", h("input", { name: "device", value: device, placeholder: "Its name" })),
  );
  const list = region(h("div"), ({ alerts, next, problem }) => [
    problem && h("p.problem", { role: "alert" }, `No list: ${problem}.`),
    alerts && (alerts.length ? alertTable(alerts) : h("p.empty", "No alert matches.")),
    h(
      "div.buttons",
      cursor && h("a.button", { href: withQuery("#/alerts", filters) }, sort ? "Costliest" : "Newest"),
      next && h("a.button", { href: withQuery("#/alerts", { ...filters, cursor: next }) }, sort ? "Next" : "Older"),
    ),
  ]);
  return {
    title: "Alerts",
    element: h("section.panel", h("header", h("h2", "Alerts"), form), list),
    async refresh(firing) {
      const isPlain = state === "firing" && !(kind || severity || device || since || sort || cursor);
      const orFiring = (error) => (isPlain && error instanceof Unreachable ? firing : asProblem(error));
      list.show(await get("api/v1/alerts", { ...filters, state: state !== "all" && state, cursor }).catch(orFiring));
    },
  };
}

export const kindOptions = (site) => ({ "": "Any", ...inWords(site.kinds.toSorted()) });

export function alertTable(alerts) {
  return table(
    ["State", "Alert", "Place", "What happened", "Began", "Lasted"],
    alerts.map((alert) => [
      stateBadge(alert),
      h("a.nowrap", { href: alertUrl(alert.id) }, h("strong", words(alert.kind))),
      [place(alert.device, alert.port), otherDevices(alert)],
      [alert.summary, " ", alertTags(alert)],
      age(alert.started_at),
      h(
        "span.nowrap",
        alert.resolved_at ? duration((Date.parse(alert.resolved_at) - Date.parse(alert.started_at)) / 1000) : "ongoing",
      ),
    ]),
    "stacked",
  );
}

export const stateBadge = (alert) => badge(alert.state === "firing" ? alert.severity : "resolved");

export function alertTags(alert) {
  return [
    alert.gpu_hours_lost > 0 &&
      h("span.tag", { title: "An estimate from the jobs' traffic" }, `${gpuHours(alert.gpu_hours_lost)} lost`),
    alert.stale && badge("unknown", "telemetry stopped"),
    alert.clearing && h("span.tag", "Clearing"),
    alert.reopenings?.length > 0 && h("span.tag", "Reopened"),
    alert.acknowledged_at && h("span.tag", "Acknowledged"),
    alert.silenced_by.length > 0 && h("span.tag", "Silenced"),
    alert.superseded_by && h("span.tag", "Superseded"),
  ];
}

/** What needs a person first: not yet taken in hand, then critical, then newest. */
export function byUrgency(one, other) {
  const rank = (alert) =>
    (alert.acknowledged_at || alert.silenced_by.length ? 2 : 0) + (alert.severity === "critical" ? 0 : 1);
  return rank(one) - rank(other) || Date.parse(other.detected_at) - Date.parse(one.detected_at);
}
