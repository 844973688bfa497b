// The list of silences.

import { get, send } from "./api.js";
import { ask, h, region, table } from "./dom.js";
import { alertUrl, badge, moment, now, placeName, words } from "./format.js";
import { SILENCES, editSilence, silencePath } from "./silence_form.js";

export function silencesView(_, site) {
  const list = region(h("div"), (silences) => drawSilences(silences, site));
  const add = h("button.primary", { onclick: () => editSilence(site) }, "New silence");
  return {
    title: "Silences",
    element: h("section.panel", h("header", h("h2", "Silences"), add), list),
    async refresh({ alerts }) {
      const { silences } = await get(SILENCES);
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

function drawSilences(silences, site) {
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
      h(
        "div.buttons",
        h("button", { onclick: () => editSilence(site, silence) }, "Edit"),
        h("button", { onclick: () => endSilence(silence) }, "End"),
      ),
    ]),
    "stacked",
  );
}

function endSilence(silence) {
  const warning = h("p", "Alerts that it holds back will be sent at once.");
  ask("End this silence?", warning, "End silence", () => send("DELETE", silencePath(silence)));
}
