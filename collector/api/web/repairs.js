// Repairs and their soaks, the parts that fail, and one module by its serial.

import { get, orElse, withQuery } from "./api.js";
import { facts, fill, h, panel, region, table } from "./dom.js";
import { alertUrl, badge, goTo, localTime, moment, place, placeName, quantity, words } from "./format.js";
import { ACTIONS, REPAIRS, recordRepair, withdrawRepair } from "./repair_form.js";

const MOST_SHOWN = 200;
const MOST_ENDS = 128;
const SLOW_MS = 60000; // these answers read all of history, and change slowly
const TONES = { soaking: "unknown", verified: "ok", reopened: "critical" };

export function repairsView({ serial }) {
  return serial ? moduleView(serial) : overview();
}

/** For a cable alert's page. The element has a `refresh()`. */
export function repairPanel(alert) {
  const cables = alert.faulty.filter((each) => each.port).slice(0, MOST_ENDS / 2);
  const ends = cables
    .flatMap((each) => [
      [each.device, each.port],
      [each.peer_device, each.peer_port],
    ])
    .filter(([, port]) => port);
  const list = region(h("div"), (repairs) => drawRepairs(repairs, "No work on this cable has been recorded."));
  const add = h("button", { onclick: () => recordRepair(ends) }, "Record a repair");
  const element = h("section.panel.repairs", h("header", h("h2", "Repairs"), add), list);
  element.refresh = async () => {
    const reply = await get(REPAIRS, { device: alert.device, port: alert.port, limit: 20 }).catch(orElse(null));
    if (reply) list.show(reply.repairs);
  };
  return element;
}

function overview() {
  const list = region(h("div"), ({ repairs, total }) => [
    drawRepairs(repairs, "No repair has been recorded. A new serial in a port records itself."),
    total > repairs.length && h("p.muted", `The latest ${repairs.length} of ${total.toLocaleString("en")}.`),
  ]);
  const fleet = region(h("div"), drawFleet);
  const refreshFleet = seldom(fleet, async () => fleet.show(await get("api/v1/failures")));
  const add = h("button.primary", { onclick: () => recordRepair() }, "Record a repair");
  return {
    title: "Repairs",
    element: h("div", h("section.panel.repairs", h("header", h("h2", "Repairs"), serialSearch(), add), list), fleet),
    async refresh() {
      const reply = await get(REPAIRS, { limit: MOST_SHOWN });
      list.show(reply);
      refreshFleet(reply.repairs.map((repair) => repair.id + repair.status).join());
    },
  };
}

/** Loads again after a while, or when `state` changes. A slow or failed answer holds nothing else up. */
function seldom(shown, load) {
  const problem = h("p.problem");
  let dueAt = 0;
  let loadedFor;
  return (state) => {
    if (Date.now() < dueAt && state === loadedFor) return;
    [dueAt, loadedFor] = [Date.now() + SLOW_MS, state];
    load().then(
      () => problem.remove(),
      (error) => shown.before(fill(problem, `This part could not be brought up to date: ${error.message}`)),
    );
  };
}

function serialSearch(value) {
  const label = "Find a module by its serial";
  const input = h("input", { name: "serial", type: "search", value, maxlength: 128, size: 26 });
  Object.assign(input, { placeholder: label, ariaLabel: label });
  return h("form", { onsubmit: goTo("#/repairs") }, input);
}

const moduleLink = (serial) => h("a.name", { href: withQuery("#/repairs", { serial }) }, serial);
const partName = (make) => [make.vendor, make.part_number].filter(Boolean).join(" ") || "Make not reported";
const bothEnds = ({ device, port, peer_device, peer_port }) =>
  [place(device, port), place(peer_device, peer_port)].map((end) => h("div.nowrap", end));
const figure = (number) => number.toLocaleString("en", { maximumSignificantDigits: 3 });

function drawRepairs(repairs, ifNone) {
  if (!repairs.length) return h("p.muted", ifNone);
  const rows = repairs.map((repair) => [
    badge(TONES[repair.status], repair.status),
    bothEnds(repair),
    [
      h("div", ACTIONS[repair.action] ?? words(repair.action)),
      repair.fitted && h("div", moduleLink(repair.removed), " → ", moduleLink(repair.fitted)),
      h("div.muted", [repair.by, repair.ticket, repair.note].filter(Boolean).join(" · ")),
    ],
    moment(repair.at),
    repair.reason,
    !repair.fitted && h("button", { onclick: () => withdrawRepair(repair) }, "Withdraw"),
  ]);
  return table(["Status", "Cable", "Work", "Done", "Why", ""], rows, "stacked");
}

function drawFleet({ since, offenders, parts }) {
  const day = new Date(since).toLocaleDateString(undefined, { dateStyle: "medium" });
  const period = () => h("span.muted", `since ${day}`);
  const cables = offenders.map((cable) => [
    bothEnds(cable),
    ...[cable.incidents, cable.repairs, cable.reopened].map(String),
    moment(cable.last_at),
  ]);
  const rate = (value) => (value === null ? "not watched" : figure(value));
  const makes = parts.map((part) => [
    partName(part),
    part.firmware.join(", ") || "–",
    part.modules.toLocaleString("en"),
    figure(part.module_years),
    ...[part.replaced, part.failures].map(String),
    rate(part.failures_per_module_year),
    rate(part.at_most_per_module_year),
  ]);
  const headings = ["Part", "Firmware", "Modules", "Module-years", "Replaced", "Failures", "Per module-year"];
  return [
    panel(
      ["Repeat offenders", period()],
      cables.length
        ? table(["Cable", "Incidents", "Repairs", "Reopened", "Last"], cables, "stacked")
        : h("p.muted", "No cable has failed twice."),
    ),
    panel(
      ["Failures by part", period()],
      makes.length ? table([...headings, "At most (95%)"], makes, "stacked") : h("p.muted", "No serial is known."),
      h("p.muted", "A failure is a module that was replaced after an alert, unless that repair was reopened."),
    ),
  ];
}

function moduleView(serial) {
  const found = region(h("div"), drawModule);
  const path = `api/v1/modules/${encodeURIComponent(serial)}`;
  const refresh = seldom(found, async () => found.show(await get(path).catch(orElse(null))));
  const heading = h("header", h("h1", "Module ", h("span.name", serial)), serialSearch(serial));
  return { title: `Module ${serial}`, element: h("div", h("section.panel", heading), found), refresh: () => refresh() };
}

function drawModule(module) {
  if (!module) return h("p.empty", "No port is known to have had a module with that serial.");
  const make = facts([
    ["Part", partName(module)],
    ["Firmware", module.firmware],
    ["Now", module.fitted ? "In a port" : "No port reports it"],
  ]);
  return [h("section.panel", make), module.stays.map(drawInstallation)];
}

function drawInstallation(installation) {
  const alerts = installation.alerts.map((alert) => [
    h("a", { href: alertUrl(alert.id) }, words(alert.kind)),
    localTime(alert.detected_at),
    alert.summary,
  ]);
  const worst = (name) => (installation.worst[name] === null ? null : quantity(name, installation.worst[name]));
  return panel(
    `In ${placeName(installation.device, installation.port)}`,
    facts([
      ["First seen", moment(installation.since)],
      ["Until", moment(installation.until) ?? "Still there"],
      ["Replaced by", installation.replaced_by && moduleLink(installation.replaced_by)],
    ]),
    h("h3", "Its last week there"),
    facts([
      ["Worst pre-FEC BER", worst("ber")],
      ["Least light received", worst("rx_power_dbm")],
      ["Least light sent", worst("tx_power_dbm")],
      ["Hottest", worst("module_temp_c")],
      ["Link drops", quantity("flaps", installation.flaps)],
      ["Errors past FEC", quantity("errors", installation.errors)],
    ]),
    h("h3", "Alerts on its cable"),
    alerts.length ? table(["Alert", "Detected", "What was wrong"], alerts, "stacked") : h("p.muted", "None."),
    h("h3", "Repairs"),
    drawRepairs(installation.repairs, "None."),
  );
}
