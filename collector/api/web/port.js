// One port's past: what happened at both ends of its cable, and their levels, on one time axis.

import { asProblem, get, withQuery } from "./api.js";
import { h, panel, region, table } from "./dom.js";
import { duration, localTime, pastUrl, placeName, plural } from "./format.js";
import { ownSettings } from "./own_settings.js";
import { EVENT_NAMES, pastPlots } from "./past_plots.js";

const PERIODS = { "1h": "Hour", "24h": "Day", "7d": "Week", "30d": "Month" };
const MOST_LISTED = 200;

export function portView({ device, port, since, until }) {
  const title = placeName(device ?? "", port) || "Port";
  const url = (period) => pastUrl(device, port, period);
  const periods = Object.entries(PERIODS).map(([ago, name]) =>
    h("a.button", { href: url({ since: ago }), "aria-current": ago === since && !until && "true" }, name),
  );
  const present = h("a.button", { href: withQuery("#/ports", { device, port }) }, "Now, and its alerts");
  const summary = region(h("div.ends"), drawSummary);
  const plots = pastPlots((from, to) => (location.hash = url({ since: from.toFixed(0), until: to.toFixed(0) })));
  const events = region(h("div"), (ends) => panel("Events", drawEvents(ends)));
  const header = h("header", h("h1", `History of ${title}`), h("div.buttons.periods", periods, present));
  const own = ownSettings(device, port, { withPast: false });
  let dueAt = 0;
  return {
    title,
    element: h("div", h("section.panel", header, summary), plots.element, events, own.element),
    async refresh() {
      if (Date.now() < dueAt) return;
      const past = await get("api/v1/ports/history", { device, port, since, until }).catch(asProblem);
      if (past.problem) return summary.show(past);
      // A long period is dear to read, and hardly changes from one moment to the next.
      dueAt = Date.now() + Math.min((Date.parse(past.until) - Date.parse(past.since)) / 20_000, 60_000);
      const ends = [past, past.peer].filter(Boolean);
      summary.show({ since: past.since, until: past.until, ends: ends.map(({ series, events, peer, ...end }) => end) });
      plots.show(ends, axisOf(past, ends, !since));
      events.show(ends.map(({ device, port, events, events_left_out }) => ({ device, port, events, events_left_out })));
      await own.refresh();
    },
    close: plots.close,
  };
}

/** Unless a period was asked for, a young history fills the plots. */
function axisOf(past, ends, fitted) {
  const [since, until] = [past.since, past.until].map((stamp) => Date.parse(stamp) / 1000);
  const first = Math.min(...ends.map((end) => end.series.time[0] ?? Infinity));
  return [fitted && first < until ? Math.max(since, first - (until - first) / 20) : since, until];
}

function drawSummary({ problem, since, until, ends }) {
  if (problem) return h("p.problem", `No history to show: ${problem}.`);
  return [
    h("p.muted", `From ${localTime(since)} to ${localTime(until)}`),
    ends.map((end, at) => h("p", h(`b.name.end-${at}`, placeName(end.device, end.port)), " ", describe(end))),
  ];
}

function describe({ watched_s: watched, totals: { unwatched, ...totals } }) {
  const seen = Object.entries(totals)
    .filter(([, count]) => count)
    .map(([kind, count]) => `${EVENT_NAMES[kind]}: ${amount(kind, count)}.`)
    .join(" ");
  if (!watched) return `was not watched in this period. ${seen}`;
  if (!unwatched) return `was watched throughout. ${seen || "No event."}`;
  return `was watched for ${duration(watched)}, and not for ${duration(unwatched)}. ${seen || "No event while watched."}`;
}

function drawEvents(ends) {
  const events = ends.flatMap((end, at) => end.events.map((event) => ({ ...event, end, at })));
  if (!events.length) return h("p.empty", "Nothing happened in this period.");
  events.sort((one, other) => other.time.localeCompare(one.time));
  const rows = events.slice(0, MOST_LISTED).map(({ time, until, kind, count, detail, end, at }) => [
    h("span.nowrap", localTime(time)),
    h("span.nowrap", localTime(until)),
    h(`span.name.end-${at}`, placeName(end.device, end.port)),
    EVENT_NAMES[kind],
    amount(kind, count),
    detail,
  ]);
  const earlier = ends.reduce((sum, end) => sum + end.events_left_out, events.length - rows.length);
  return [
    table(["From", "To", "Port", "Event", "Count", "Detail"], rows),
    earlier > 0 && h("p.empty", `Not listed: ${plural(earlier, "earlier event")}. Drag over a plot to narrow the period.`),
  ];
}

function amount(kind, count) {
  if (kind === "pause" || kind === "unwatched") return count < 1 ? "under 1 s" : duration(count);
  return Math.round(count).toLocaleString("en");
}
