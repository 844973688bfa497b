// The list of silences, and the forms that make one.

import { kindOptions } from "./alerts.js";
import { get, send } from "./api.js";
import { ask, field, h, region, select, table } from "./dom.js";
import { alertUrl, badge, moment, now, placeName, words } from "./format.js";

const PATH = "api/v1/silences";
const NAME = "fabricwatch.name";
const DURATIONS = [
  ["30m", "30 minutes"],
  ["2h", "2 hours"],
  ["8h", "8 hours"],
  ["1d", "1 day"],
  ["7d", "1 week"],
];

export function silencesView(_, site) {
  const list = region(h("div"), drawSilences);
  const add = h("button.primary", { onclick: () => newSilence(site) }, "New silence");
  return {
    title: "Silences",
    element: h("section.panel", h("header", h("h2", "Silences"), add), list),
    async refresh({ alerts }) {
      const { silences } = await get(PATH);
      const rows = silences.map((silence) => ({
        ...silence,
        begun: Date.parse(silence.starts_at) <= now() + 1000,
        covered: alerts
          .filter((alert) => alert.silenced_by.includes(silence.id))
          .map(({ id, kind, device, port }) => ({ id, kind, device, port })),
      }));
      list.show(rows);
    },
  };
}

function drawSilences(silences) {
  if (!silences.length)
    return h("p.empty", "No silence is in force or planned. A silence holds back notifications; detection goes on.");
  const matchers = (silence) => [
    silence.incident_id && h("a.tag", { href: alertUrl(silence.incident_id) }, "one incident"),
    ["kind", "device", "port", "rack"].map((name) => silence[name] && h("span.tag", `${name}: ${silence[name]}`)),
  ];
  const covered = (alert) =>
    h("div", h("a", { href: alertUrl(alert.id) }, `${words(alert.kind)} at ${placeName(alert.device, alert.port)}`));
  return table(
    ["State", "Matches", "Holds back", "Comment", "From", "Until", ""],
    silences.map((silence) => [
      silence.begun ? badge("ok", "in force") : h("span.tag", "planned"),
      h("div.tags", matchers(silence)),
      silence.covered.length ? silence.covered.map(covered) : h("span.muted", "nothing now"),
      [silence.comment, silence.created_by && h("div.muted", `by ${silence.created_by}`)],
      moment(silence.starts_at),
      moment(silence.ends_at),
      h("button", { onclick: () => endSilence(silence) }, "End"),
    ]),
  );
}

function endSilence(silence) {
  const warning = h("p", "Alerts that it holds back will be sent at once.");
  ask("End this silence?", warning, "End silence", () => send("DELETE", `${PATH}/${encodeURIComponent(silence.id)}`));
}

export function silenceAlert(alert) {
  const scopes = {
    incident: ["This incident", { incident_id: alert.incident_id }],
    ...(alert.port && {
      port: [`Anything on ${placeName(alert.device, alert.port)}`, { device: alert.device, port: alert.port }],
    }),
    device: [`Anything on ${alert.device}`, { device: alert.device }],
  };
  const options = Object.entries(scopes).map(([value, [text]]) => [value, text]);
  const contents = [
    h("p.muted", "Holds back notifications. Detection goes on."),
    field("What", select("scope", options)),
    commonFields(),
  ];
  ask("Silence", contents, "Silence", ({ scope, ...rest }) => save({ ...rest, ...scopes[scope][1] }));
}

function newSilence(site) {
  const contents = [
    h("p.muted", "Every field that you fill in must match. * and ? work as in a shell."),
    h(
      "div.pair",
      ["device", "port", "rack"].map((name) => field(words(name), h("input", { name }))),
      field("Kind", select("kind", kindOptions(site))),
    ),
    field("From (local time; now if empty)", h("input", { name: "starts_at", type: "datetime-local" })),
    commonFields(),
  ];
  ask("New silence", contents, "Silence", (form) =>
    save({ ...form, starts_at: form.starts_at && new Date(form.starts_at).toISOString() }),
  );
}

function commonFields() {
  return [
    field("For", select("duration", DURATIONS, "2h")),
    field("Comment", h("input", { name: "comment", maxlength: 2000 })),
    nameField("created_by"),
  ];
}

function save(fields) {
  rememberName(fields.created_by);
  const given = Object.entries(fields)
    .map(([name, value]) => [name, value.trim()])
    .filter(([, value]) => value);
  return send("POST", PATH, Object.fromEntries(given));
}

export const nameField = (name) =>
  field("Your name", h("input", { name, maxlength: 128, value: localStorage.getItem(NAME) }));

export function rememberName(name) {
  localStorage.setItem(NAME, name);
  return name;
}
