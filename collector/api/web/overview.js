// The first page: what is firing, and where.

import { alertTags, byUrgency } from "./alerts.js";
import { get } from "./api.js";
import { h, region } from "./dom.js";
import { age, alertUrl, badge, placeName, plural, words } from "./format.js";
import { fabricMap } from "./map.js";

const MOST_CARDS = 20;

export function overview({ group }) {
  const map = fabricMap();
  const totals = region(h("div.totals"), drawTotals);
  const cards = region(h("div.cards"), drawCards);
  const blind = region(h("div"), drawBlindSpots);
  const aside = h("aside.cards", { "aria-label": "Firing alerts" }, cards, blind);
  const title = group ? ["A group and its neighbours", h("a.button", { href: "#/" }, "Whole fabric")] : "Fabric";
  return {
    title: "Fabric",
    element: h("div.overview", h("section.panel", h("header", h("h2", title), totals), map.element), aside),
    async refresh({ alerts }) {
      const [drawn, coverage] = await Promise.all([get("api/v1/map", { group }), get("api/v1/coverage", { limit: 3 })]);
      blind.show(coverage.blind);
      totals.show(drawn.devices, drawn.links, drawn.counts);
      cards.show(alerts.toSorted(byUrgency).slice(0, MOST_CARDS), alerts.length, drawn.devices, drawn.counts.unknown);
      map.show(drawn);
    },
    close: map.close,
  };
}

function drawTotals(devices, links, counts) {
  const present = Object.entries(counts)
    .filter(([, count]) => count)
    .reverse();
  return [
    h("span.muted", `${plural(devices, "device")}, ${plural(links, "link")}`),
    present.map(([health, count]) => badge(health, `${count.toLocaleString("en")} ${health}`)),
  ];
}

function drawCards(alerts, firing, devices, unknown) {
  if (firing)
    return [alerts.map(card), firing > alerts.length && h("a.button", { href: "#/alerts" }, "All firing alerts")];
  if (!devices) {
    return h(
      "div.panel.calm",
      h("h2", "No device has reported yet"),
      h("p.muted", "Point an agent at this collector, or add gNMI targets to its config."),
    );
  }
  const blind = `${plural(unknown, "device")} ${unknown === 1 ? "does" : "do"} not report, so a fault there could go unseen.`;
  return h(
    "div.panel.calm",
    h("h2", "Nothing is firing"),
    h("p.muted", unknown ? blind : "Every device is reporting."),
  );
}

function drawBlindSpots(spots) {
  if (!spots.length) return null;
  const kinds = new Set(spots.map((spot) => spot.kind));
  const named = ({ devices, count }) => devices.join(", ") + (count > devices.length ? ` and ${count - devices.length} more` : "");
  return h(
    "details.panel",
    h("summary", `${plural(kinds.size, "kind")} of fault cannot be seen on some devices`),
    spots.map((spot) => h("p.muted", h("strong", words(spot.kind)), ` on ${named(spot)}, for lack of ${spot.lacks}.`)),
  );
}

function card(alert) {
  return h(
    `a.card.${alert.severity}`,
    { href: alertUrl(alert.id) },
    h("header", h("strong", words(alert.kind)), badge(alert.severity), age(alert.started_at)),
    h("div.name", placeName(alert.device, alert.port)),
    h("p", alert.summary),
    h("p.action", alert.action),
    h("div.tags", alert.cause && alert.cause !== "unknown" && h("span.tag", words(alert.cause)), alertTags(alert)),
  );
}
