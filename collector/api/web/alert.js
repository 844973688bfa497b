// One alert: what is wrong, what to do, and why the collector thinks so.

import { alertTags, stateBadge } from "./alerts.js";
import { Unreachable, get, orElse, send, withQuery } from "./api.js";
import { withCommands } from "./commands.js";
import { otherDevices } from "./devices.js";
import { ask, facts, field, h, panel, region } from "./dom.js";
import {
  alertUrl,
  badge,
  causeInWords,
  gpuHours,
  label,
  mapUrl,
  moment,
  now,
  pastUrl,
  place,
  placeName,
  plural,
  quantity,
  words,
} from "./format.js";
import { ORIGINS, TIERS, fabricMap } from "./map.js";
import { nameField, rememberName } from "./operator.js";
import { evidencePlots } from "./plots.js";
import { historyPanel, linkHistory } from "./ports.js";
import { repairPanel } from "./repairs.js";
import { silenceAlert } from "./silence_form.js";

const MOST_LISTED = 12;
const PAST_MARGIN_MS = 3600000;
const NAMES_IN_EVIDENCE = ["basis", "event"];
const DRAIN_TONES = { take_out: "ok", drain_host: "warning", keep: "critical", already_out: "ok" };

export function alertView({ id }, site) {
  const path = `api/v1/alerts/${encodeURIComponent(id)}`;
  const [map, plots] = [fabricMap(), evidencePlots()];
  const heading = region(h("section.panel.heading"), (alert) => drawHeading(alert, path));
  const remedy = region(h("div"), drawRemedy);
  const steps = region(h("ol.steps"), drawSteps);
  const spread = panel("From root to victims", steps, h("div.traced", map.element));
  const history = historyPanel();
  const details = region(h("div"), drawDetails);
  const evidence = region(h("div"), drawEvidence);
  const impact = region(h("div"), drawImpact);
  const work = h("div");
  const columns = h(
    "div.columns",
    { hidden: true },
    h("div", remedy, work, spread, plots.element, history),
    h("div", details, impact, evidence),
  );
  const view = {
    title: "Alert",
    element: h("div", heading, columns),
    async refresh(firing) {
      const { series = {}, ...alert } = await get(path).catch((error) => {
        if (error.status === 404) return {};
        const listed = error instanceof Unreachable && firing.alerts.find((each) => each.id === id);
        return listed || Promise.reject(error);
      });
      if (!alert.id) {
        columns.hidden = true;
        return heading.show(null);
      }
      if (!work.firstChild && alert.port && site.cable_kinds.includes(alert.kind)) work.append(repairPanel(alert));
      const [drawn, past] = await Promise.all([
        site.storm_kinds.includes(alert.kind) && get("api/v1/map", { alert: id }).catch(orElse(null)),
        alert.port && linkHistory(alert.device, alert.port),
        work.firstChild?.refresh(),
      ]);
      view.title = `${words(alert.kind)} at ${placeName(alert.device, alert.port)}`;
      columns.hidden = false;
      spread.hidden = !drawn?.storms?.length;
      heading.show(alert);
      const { action, cause, cost, undo } = alert;
      remedy.show({ action, cause, cost, undo, runbook: runbookUrl(alert, site) }, alert.state === "firing" && alert.drain);
      details.show({ ...alert, summary: null, evidence: null, affected: null }, alert.evidence.setting);
      evidence.show(alert.evidence);
      impact.show(alert.hosts, alert.jobs, alert.affected, alert.job_costs);
      history.show(past);
      plots.show(series, alert);
      if (!spread.hidden) {
        steps.show(alert.device, alert.port, drawn.storms[0]);
        map.show(drawn);
      }
    },
    close: () => [map, plots].forEach((part) => part.close()),
  };
  return view;
}

function drawHeading(alert, path) {
  if (!alert)
    return [
      h("h1", "No such alert"),
      h("p", "It may have expired. ", h("a", { href: "#/alerts?state=all" }, "See all alerts.")),
    ];
  const buttons = alert.state === "firing" && [
    alert.acknowledged_at
      ? h("button", { onclick: () => acknowledge(path, "Add a note") }, "Add a note")
      : h("button.primary", { onclick: () => acknowledge(path, "Acknowledge") }, "Acknowledge"),
    alert.silenced_by.length
      ? h("a.button", { href: "#/silences" }, "See silences")
      : h("button", { onclick: () => silenceAlert(alert) }, "Silence"),
  ];
  return [
    h(
      "header",
      h("h1", words(alert.kind), " at ", h("span.name", placeName(alert.device, alert.port)), otherDevices(alert)),
      h("div.tags", stateBadge(alert), alertTags(alert)),
      h("div.buttons", buttons),
    ),
    h("p.summary", alert.summary),
    notices(alert).map((notice) => notice && h("p.notice", notice)),
  ];
}

function notices(alert) {
  const reopening = alert.reopenings?.at(-1);
  const successor = h("a", { href: alertUrl(alert.superseded_by) }, "Go to the one that followed it.");
  return [
    alert.stale && "The telemetry of this fault has stopped, so it can be neither seen nor ruled out.",
    alert.clearing && "Clearing: the latest samples no longer show this fault. The alert ends if they stay that way.",
    reopening && [
      ["It had ended at ", moment(reopening.resolved_at), ", and reopened at ", moment(reopening.reopened_at), ". "],
      alert.acknowledgements.length > 0 && !alert.acknowledged_at && "Nobody has acknowledged it since.",
    ],
    alert.resolution && !alert.superseded_by && `Why it ended: ${alert.resolution}`,
    alert.superseded_by && ["This alert has been replaced. ", successor],
  ];
}

function acknowledge(path, verb) {
  const contents = [
    h("p.muted", "Tells others that you are on it. Notifications go on; a silence stops them."),
    field("Note", h("input", { name: "note", maxlength: 2000 })),
    nameField("by"),
  ];
  ask(verb, contents, verb, (body) =>
    send("POST", `${path}/acknowledge`, { ...body, by: rememberName(body.by) }),
  );
}

/** The collector does not know the address by which this browser reaches it. */
function runbookUrl(alert, site) {
  if (!site.has_own_runbooks) return `runbooks/${alert.kind}`;
  return /^https?:/.test(alert.runbook_url) && alert.runbook_url;
}

function drawRemedy({ action, cause, cost, undo, runbook }, drain) {
  const verdict = drain?.headline ?? "Advice";
  const reason = drain?.reason?.replace(`${verdict}: that`, "That");
  return h(
    "section.panel.remedy",
    h("header", h("h2", "What to do"), runbook && h("a", { href: runbook }, "Runbook")),
    h("p.summary", withCommands(action)),
    facts([
      ["Likely cause", cause && causeInWords(cause)],
      ["Taking it out", drain && [badge(DRAIN_TONES[drain.advice] ?? "unknown", verdict), " ", withCommands(reason)]],
      ["Cost to jobs", withCommands(cost)],
      ["To undo it", withCommands(undo)],
    ]),
  );
}

function drawSteps(device, port, { steps, origin }) {
  const victims = ({ devices, tier, names }) => {
    const some = h("span.muted", names.join(", "), devices > names.length && " …");
    return h("div", h("strong", plural(devices, ...TIERS[tier])), " ", some);
  };
  const hop = ([hops, alike]) => h("li", h("h3", hops ? `Hop ${hops}` : "Path unknown"), alike.map(victims));
  const byHops = Map.groupBy(steps, (step) => step.hops);
  return [h("li.root", h("h3", ORIGINS[origin]), place(device, port)), [...byHops].map(hop)];
}

function drawDetails(alert, setting) {
  const acknowledged = alert.acknowledgements.map(({ at, by, note }) =>
    h("div.acknowledgement", moment(at), by && h("div", `by ${by}`), note && h("div", h("q", note))),
  );
  return panel(
    "Where and when",
    facts([
      ["At", place(alert.device, alert.port)],
      ["Setting", setting && h("a", { href: withQuery("#/settings", { setting }) }, "Its values in the fleet")],
      ["History", alert.port && h("a", { href: pastOf(alert) }, "Plots and events")],
      ["Rack", alert.rack && h("a", { href: mapUrl(alert.device) }, alert.rack)],
      ["Module", alert.module_serial],
      ["Cabled to", place(alert.peer_device, alert.peer_port)],
      ["Far rack", alert.peer_rack],
      ["Far module", alert.peer_module_serial],
      ["Fabric", alert.fabric],
      ["Began", moment(alert.started_at)],
      ["Detected", moment(alert.detected_at)],
      ["Resolved", moment(alert.resolved_at)],
      ["Acknowledged", acknowledged.length > 0 && acknowledged],
    ]),
  );
}

/** The port's history from a while before the alert to a while after it. */
function pastOf({ device, port, started_at: startedAt, resolved_at: resolvedAt }) {
  const [since, until] = [Date.parse(startedAt) - PAST_MARGIN_MS, Date.parse(resolvedAt) + PAST_MARGIN_MS];
  const stamp = (time) => new Date(time).toISOString();
  return pastUrl(device, port, { since: stamp(since), until: until < now() && stamp(until) });
}

function drawEvidence(evidence) {
  const pairs = Object.entries(evidence).filter(([, value]) => value !== null);
  return (
    pairs.length > 0 && panel("Evidence", facts(pairs.map(([name, value]) => [label(name), drawValue(name, value)])))
  );
}

function drawValue(name, value) {
  if (name === "line") return h("samp", value);
  return NAMES_IN_EVIDENCE.includes(name) ? words(value) : quantity(name, value);
}

function drawImpact(hosts, jobs, affected, costs) {
  const lost = new Map(costs.map(({ id, gpu_hours_lost: hours }) => [id, hours ? `, lost about ${gpuHours(hours)}` : ""]));
  if (!hosts.length && !jobs.length && !affected.length) return null;
  return panel(
    "Impact",
    listed("job", jobs, ({ id, name, user }) =>
      h("a.tag", { href: withQuery("#/job", { id }) }, `Job ${id}: ${name}, by ${user}${lost.get(id) ?? ""}`),
    ),
    listed("host", hosts, (host) => place(host)),
    listed(affected.every((each) => each.port) ? "affected port" : "affected place", affected, (each) =>
      place(each.device, each.port),
    ),
  );
}

function listed(noun, items, draw) {
  if (!items.length) return null;
  return h(
    "details",
    { open: items.length <= MOST_LISTED },
    h("summary", plural(items.length, noun)),
    h("div.list", items.map(draw)),
  );
}
