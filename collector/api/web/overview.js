// The first page: what is firing, and where.

import { alertTags, byUrgency } from "./alerts.js";
import { get } from "./api.js";
import { withCommands } from "./commands.js";
import { getCoverage, ignoredCount } from "./coverage.js";
import { otherDevices } from "./devices.js";
import { h, region } from "./dom.js";
import { age, alertUrl, badge, causeInWords, placeName, plural, someOf, words } from "./format.js";
import { fabricMap } from "./map.js";

const MOST_CARDS = 20;
const MOST_NAMED = 200;

export function overview({ group, device }) {
  const map = fabricMap();
  const totals = region(h("div.totals"), drawTotals);
  const cards = region(h("div.cards"), drawCards);
  const gaps = region(h("div"), drawGaps);
  const overCap = region(h("div"), drawOverCap);
  const aside = h("aside.cards", { "aria-label": "Firing alerts" }, overCap, cards, gaps);
  const title = region(h("h2"), (drawn) => drawTitle(drawn, group, device));
  return {
    title: "Fabric",
    element: h("div.overview", h("section.panel", h("header", title, totals), map.element), aside),
    async refresh({ alerts }) {
      const [drawn, coverage] = await Promise.all([
        get("api/v1/map", { group, device }),
        getCoverage(),
      ]);
      title.show({ opened: drawn.opened, sought: drawn.tiles[drawn.sought] });
      overCap.show([...new Set(alerts.flatMap((alert) => alert.drain?.over_cap ?? []))].sort());
      gaps.show(coverage.gaps);
      const ignored = ignoredCount(coverage);
      totals.show(drawn.devices, drawn.links, drawn.counts, drawn.storms.length, drawn.storms.filter((each) => each.traced).length);
      cards.show(alerts.toSorted(byUrgency).slice(0, MOST_CARDS), alerts.length, drawn.devices, coverage.unreported.count, ignored);
      map.show(drawn);
    },
    close: map.close,
  };
}

function drawTitle({ opened, sought }, group, device) {
  if (!group && !device) return "Fabric";
  const whole = h("a.button", { href: "#/" }, "Whole fabric");
  if (sought) return [sought.section ? `${sought.label} in ${sought.section}` : sought.label, whole];
  if (!opened) return [device ? `${device} is not on the map` : "This group is no longer there", whole];
  return [[opened.section, opened.label].filter(Boolean).join(": "), h("span.muted", "and their neighbours"), whole];
}

function drawTotals(devices, links, counts, storms, traced) {
  const present = Object.entries(counts)
    .filter(([, count]) => count)
    .reverse();
  return [
    h("span.muted", `${plural(devices, "device")}, ${plural(links, "link")}`),
    storms > 0 && h("span.badge.paused", plural(storms, "storm"), traced < storms && `, ${traced} with victims drawn`),
    present.map(([health, count]) => badge(health, `${count.toLocaleString("en")} ${health}`)),
  ];
}

function drawCards(alerts, firing, devices, unknown, ignored) {
  if (firing)
    return [alerts.map(card), firing > alerts.length && h("a.button", { href: "#/alerts" }, "All firing alerts")];
  const calm = (title, text) => h("div.panel.calm", h("h2", title), h("p.muted", text));
  if (!devices)
    return calm("No device has reported yet", "Point an agent at this collector, or add gNMI targets to its config.");
  const blind = `${plural(unknown, "device")} ${unknown === 1 ? "does" : "do"} not report, so a fault there could go unseen.`;
  return calm("Nothing is firing", unknown ? blind : `Every device ${ignored ? "that is not ignored " : ""}is reporting.`);
}

function drawOverCap(hosts) {
  if (!hosts.length) return null;
  return h(
    "section.panel",
    { role: "status" },
    h("header", h("h2", `${plural(hosts.length, "unfit node")} still in service`), badge("critical", "Drain cap reached")),
    h("p", someOf(hosts.slice(0, MOST_NAMED), hosts.length)),
    h("p.muted", "Jobs can still start there. Repair the faults, drain these by hand, or raise the cap."),
  );
}

function drawGaps(gaps) {
  if (!gaps.length) return null;
  const [{ remedy, count }] = gaps;
  return h(
    "a.panel.to-coverage",
    { href: "#/coverage" },
    h("strong", `${plural(gaps.length, "gap")} in coverage`),
    h("p.muted", `Some faults cannot be seen. To begin with: ${remedy} (${plural(count, "device")}).`),
  );
}

function card(alert) {
  return h(
    `a.card.${alert.severity}`,
    { href: alertUrl(alert.id) },
    h("header", h("strong", words(alert.kind)), badge(alert.severity), age(alert.started_at)),
    h("div.name", placeName(alert.device, alert.port), otherDevices(alert)),
    h("p", alert.summary),
    h("p.action", withCommands(alert.action)),
    h("div.tags", alert.cause && alert.cause !== "unknown" && h("span.tag", causeInWords(alert.cause)), alertTags(alert)),
  );
}
