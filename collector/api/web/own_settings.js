// One device's settings, their changes and its log's events, for the pages of a device and of a port.

import { asProblem, get, orElse } from "./api.js";
import { privilegeTag } from "./coverage.js";
import { h, panel, region, table } from "./dom.js";
import { badge, localTime, plural, words } from "./format.js";
import { STATES, drawMend, settingTitle } from "./settings.js";

const MOST_PORTS = 8;

/** A port's history lists changes and log lines itself, and so goes without `withPast`. */
export function ownSettings(device, port, { withPast }) {
  const context = region(h("div"), (settings) => drawSettings(settings, port));
  const folded = h("details", h("summary", "What else it states"), context);
  const judged = region(h("div.own"), (...data) => drawJudged(port, ...data));
  const past = region(h("div"), drawPast);
  const element = h("div", { hidden: true }, panel("Settings", judged, folded), withPast && past);
  async function refresh() {
    const own = await get("api/v1/settings/device", { device, port }).catch(asProblem).catch(orElse({}));
    element.hidden = !own.settings;
    if (!own.settings) return;
    const { true: plain = [], false: compared = [] } = Object.groupBy(own.settings, ({ state }) => state === "context");
    folded.hidden = !plain.length;
    context.show(plain);
    judged.show(compared, own.unread, own.reporting);
    past.show(own.changes, own.events, own.reads_log);
  }
  return { element, refresh };
}

function drawJudged(port, settings, unread, isReporting) {
  const drawUnread = ([remedy, alike]) =>
    h(
      "p",
      [badge("unknown", "not read"), " ", alike.map(({ title }) => settingTitle(title)).join(", "), ". "],
      [h("a", { href: "#/coverage" }, remedy), " ", privilegeTag(alike[0])],
    );
  return [
    !isReporting && h("p.notice", "This device is not reporting, so its settings as they are now are not known."),
    settings.length > 0 && drawSettings(settings, port),
    [...Map.groupBy(unread, (each) => each.remedy)].map(drawUnread),
    isReporting && !settings.length && !unread.length && h("p.muted", "It states no setting that is compared."),
  ];
}

function drawSettings(settings, port) {
  const cells = (each) => [
    [STATES[each.state] && [badge(...STATES[each.state]), " "], settingTitle(each.title)],
    [h("code", each.value), drawMend(each)],
    h("span.muted", port && each.ports.length ? "this port" : portsInWords(each.ports)),
  ];
  return table(["Setting", "Value", "Of"], settings.map(cells), "stacked");
}

const portsInWords = (ports) => (ports.length > MOST_PORTS ? plural(ports.length, "port") : ports.join(", ") || "the whole device");

function drawPast(changes, events, readsLog) {
  const when = (time) => h("span.nowrap", localTime(time));
  const changed = changes.map(({ time, title, before, after, ports }) => [
    when(time),
    [settingTitle(title), " went from ", h("code", before), " to ", h("code", after)],
    h("span.muted", portsInWords(ports)),
  ]);
  const logged = events.map(({ time, kind, port, text }) => [when(time), [words(kind), port && ` at ${port}`], h("samp", text)]);
  const unread = [badge("unknown", "not read"), " A fault that it shows would go unseen. ", h("a", { href: "#/coverage" }, "See what it needs.")];
  return [
    panel(
      "Changes of settings",
      changed.length > 0 && table(["When", "Change", "Of"], changed, "stacked"),
      h("p.muted", changed.length ? "" : "None since the collector started. ", "A port's history has older ones."),
    ),
    readsLog !== null &&
      panel(
        "Kernel log",
        logged.length
          ? table(["When", "Event", "Line"], logged, "stacked")
          : h("p", readsLog ? "It is read, and has no line that concerns the fabric." : unread),
      ),
  ];
}
