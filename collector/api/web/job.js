// "Was it the network?": the verdict on one job, what was seen, and what could not be.

import { asProblem, get, withQuery } from "./api.js";
import { field, h, panel, region, svg, table } from "./dom.js";
import { alertUrl, badge, duration, goTo, gpuHours, localTime, moment, pastUrl, placeName, plural, someOf } from "./format.js";
import { jobLogPanel } from "./job_log.js";

const ASK_EVERY_MS = 30000; // a day of a large job is too much work to repeat at each refresh
const MOST_JOBS = 200;
const MOST_NAMED = 4;
const TICKS = 4;
const VERDICTS = {
  yes: ["critical", "Yes, the network harmed"],
  no: ["ok", "No, the network did not harm"],
  unknown: ["unknown", "Not known whether the network harmed"],
};
const KINDS = {
  flap: ["Link drop", (count) => plural(count, "drop")],
  errors: ["Errors", (count) => plural(count, "error")],
  discards: ["Discards", (count) => plural(count, "discard")],
  retransmissions: ["Retransmissions", (count) => plural(count, "retransmission")],
  pause: ["Heavy pause", (count) => `${duration(count)} of pause`],
  module: ["New module", (count) => plural(count, "new module")],
  unwatched: ["Unwatched", (count) => `${duration(count)} unwatched`],
};

export function jobView({ id, nodes, since, until }) {
  const asked = id ? { job: id, since, until } : nodes && { nodes, since: since || "1h", until };
  const answer = region(h("div"), asked ? (impact) => drawAnswer(impact, id ? "" : nodes) : drawRunning);
  let askedAt = -Infinity;
  return {
    title: id ? `Job ${id}` : "Jobs",
    element: h("div.job", panel("Was it the network?", question({ id, nodes, since, until })), !asked && jobLogPanel(), answer),
    async refresh() {
      if (Date.now() - askedAt < ASK_EVERY_MS) return;
      answer.show(await (asked ? get("api/v1/impact", asked).catch(asProblem) : get("api/v1/jobs")));
      askedAt = Date.now();
    },
  };
}

function question(given) {
  const input = (name, placeholder) => h("input", { name, placeholder, value: given[name] });
  return h(
    "form.filters",
    { onsubmit: goTo("#/job") },
    field("Job", input("id", "its id")),
    field("Or nodes", input("nodes", "gpu[001-016]")),
    field("Since", input("since", "its start, or 8h")),
    field("Until", input("until", "its end")),
    h("button.primary", "Get verdict"),
  );
}

function drawRunning({ jobs }) {
  const newest = jobs.toSorted((one, other) => other.started_at.localeCompare(one.started_at)).slice(0, MOST_JOBS);
  const rows = newest.map((job) => [
    h("a.name", { href: withQuery("#/job", { id: job.id }) }, job.id),
    job.name,
    job.user,
    someOf(job.nodes.slice(0, MOST_NAMED), job.nodes.length),
    moment(job.started_at),
  ]);
  return panel(
    "Running jobs",
    jobs.length
      ? table(["Job", "Name", "User", "Nodes", "Started"], rows, "stacked")
      : h("p.empty", "No job is listed as running. Jobs come from a scheduler in the config, or from PUT /api/v1/jobs."),
    jobs.length > MOST_JOBS && h("p.empty", `These are the newest ${MOST_JOBS}. Enter the id of any other.`),
  );
}

function drawAnswer(impact, nodes) {
  if (impact.problem) return h("p.panel.problem", { role: "alert" }, `No verdict: ${impact.problem}.`);
  const { job, examined, findings, placement, unseen } = impact;
  const [tone, words] = VERDICTS[impact.network_at_fault];
  const about = [
    [job?.name, job?.user].filter(Boolean).join(" of "),
    `${localTime(impact.since)} to ${localTime(impact.until)}`,
    `${plural(examined.nodes, "node")}, ${plural(examined.links, "link")} and ${plural(examined.uplinks, "uplink")}`,
  ];
  return [
    h(
      `section.panel.verdict.${tone}`,
      h("h1", `${words} ${job ? `job ${job.id}` : nodes}`),
      h("p.summary", impact.reason),
      h(impact.slowdown ? "p.summary" : "p", impact.pace),
      h("p.muted", about.filter(Boolean).join(" · ")),
    ),
    h(
      "div.columns",
      panel(
        "What was seen",
        findings.length > 0 && h("ul.points", findings.map(drawFinding)),
        impact.findings_left_out > 0 && h("p.muted", `And ${impact.findings_left_out} more.`),
        drawEvents(impact),
      ),
      panel(
        "What could not be seen",
        unseen.length ? h("ul.points", unseen.map(drawUnseen)) : h("p.empty", "Every device on its paths was watched."),
      ),
    ),
    placement.length > 0 && panel("Where its placement costs it", h("ul.points", placement.map(drawPlacement))),
  ];
}

const drawPlacement = ({ text, devices, device_count: count }) =>
  h("li", text, h("div.muted", someOf(devices.slice(0, MOST_NAMED), count)));

function drawFinding({ proves_harm: isProof, text, alert_id: alertId, gpu_hours_lost: hours }) {
  const cost = hours > 0 && [" ", h("span.tag", `${gpuHours(hours)} lost`)];
  const mark = isProof ? badge("critical", "harm") : badge("warning", "suspect");
  return h("li", mark, " ", text, cost, alertId && [" ", h("a", { href: alertUrl(alertId) }, "Open the alert")]);
}

function drawUnseen(spot) {
  const when = spot.since ? `, between ${localTime(spot.since)} and ${localTime(spot.until)}` : "";
  return h(
    "li",
    spot.rules_out_no && [badge("unknown", "blind spot"), " "],
    spot.text,
    h("div.muted", someOf(spot.devices.slice(0, MOST_NAMED), spot.device_count) + when),
  );
}

/** A lane for each port and kind of event, all on the period's one time axis. */
function drawEvents({ events, since, until, places_left_out: leftOut }) {
  if (!events.length) return h("p.empty", "No drop, error, discard, retransmission or heavy pause is on record.");
  const [start, length] = [Date.parse(since), Math.max(Date.parse(until) - Date.parse(since), 1)];
  const percent = (stamp) => (100 * (Date.parse(stamp) - start)) / length;
  const lanes = Map.groupBy(events, (event) => JSON.stringify([event.device, event.port, event.kind]));
  const rows = [...lanes.values()].map((alike) => {
    const { device, port, kind, on_own_link: isOwn } = alike[0];
    const href = port ? pastUrl(device, port, { since, until }) : withQuery("#/ports", { device });
    const total = alike.reduce((sum, event) => sum + event.count, 0);
    return [
      h("span", h("a.name", { href }, placeName(device, port)), port && !isOwn && h("span.muted", " uplink")),
      h("span.muted", KINDS[kind][1](total)),
      svg(
        `svg.lane.${kind}`,
        alike.map((event) => drawEvent(event, href, percent)),
      ),
    ];
  });
  return [
    h("div.timeline", rows, drawAxis(start, length)),
    leftOut > 0 && h("p.muted", `These are the worst. Left out: ${plural(leftOut, "port or device", "ports and devices")}.`),
  ];
}

function drawEvent(event, href, percent) {
  const [name, counted] = KINDS[event.kind];
  const width = Math.max(percent(event.until) - percent(event.time), 0.8);
  const left = Math.min(percent(event.time), 100 - width);
  const what = [`${name} at ${localTime(event.until)}`, counted(event.count), event.detail].filter(Boolean).join(", ");
  return svg("a", { href }, svg("title", what), svg("rect", { x: `${left}%`, width: `${width}%`, height: "100%" }));
}

function drawAxis(start, length) {
  const style = {
    ...(length > 86400000 ? { month: "short", day: "numeric" } : length < 600000 && { second: "2-digit" }),
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  };
  const labels = Array.from({ length: TICKS + 1 }, (_, tick) => {
    const anchor = tick === 0 ? "start" : tick === TICKS ? "end" : "middle";
    const text = new Date(start + (length * tick) / TICKS).toLocaleString(undefined, style);
    return svg("text", { x: `${(100 * tick) / TICKS}%`, y: 13, "text-anchor": anchor }, text);
  });
  return svg("svg.axis", labels);
}
