// The fabric map: tiles by tier and rail, with cables and the spread of a storm drawn between them.

import { withQuery } from "./api.js";
import { fill, h, region, svg } from "./dom.js";
import { GLYPHS, alertUrl, badge, plural } from "./format.js";

const MOST_IN_A_ROW = 16;
export const ORIGINS = { root: "Root", cycle: "On the cycle", suspect: "Root not confirmed" };
export const TIERS = {
  core: ["core", "cores"],
  spine: ["spine", "spines"],
  leaf: ["leaf", "leaves"],
  host: ["host", "hosts"],
  nvswitch: ["NVSwitch", "NVSwitches"],
  other: ["other device", "other devices"],
};

export function fabricMap() {
  const wires = svg("svg.wires", { "aria-hidden": "true" });
  let map, tiles;
  const tiers = region(h("div.tiers"), (shown, storms) => {
    tiles = shown.map((tile, index) => tileElement(tile, index, storms));
    return Object.keys(TIERS).map((tier) => tierElement(tier, shown, tiles));
  });
  const canvas = h("div.map", wires, tiers);
  const redraw = () => map && drawWires(wires, map, tiles);
  const observer = new ResizeObserver(redraw);
  observer.observe(canvas);
  return {
    element: h("div", h("div.scroll", canvas), legend()),
    show(latest) {
      map = latest;
      tiers.show(map.tiles, map.storms);
      redraw();
    },
    close: () => observer.disconnect(),
  };
}

function legend() {
  return h(
    "div.legend",
    ["ok", "warning", "critical"].map((health) => badge(health)),
    badge("unknown", "unknown: not reporting"),
    h("span.badge.paused", h("span", "‖"), "paused by a storm"),
    h("span.muted", "Arrows follow the pauses, from root to victims."),
  );
}

function tierElement(tier, shown, elements) {
  const sections = new Map();
  let devices = 0;
  shown.forEach((tile, index) => {
    if (tile.tier !== tier) return;
    devices += tile.devices;
    // Groups and switches with no rail or rack stand in a row, so that each has its own cables.
    const key = tile.section ?? (!tile.group && (tier === "host" || tier === "other") ? "" : index);
    sections.set(key, [...(sections.get(key) ?? []), elements[index]]);
  });
  if (!devices) return null;
  const boxes = [...sections].map(([key, members]) => {
    const named = typeof key === "string" && key !== "";
    return h(`div.section.${named ? "named" : ""}`, h("div.members", members), named && h("span.caption", key));
  });
  return h(
    "div.tier",
    { "data-tier": tier },
    h("h3", plural(devices, ...TIERS[tier])),
    h(`div.sections.${boxes.length > MOST_IN_A_ROW ? "many" : ""}`, boxes),
  );
}

function tileElement(tile, index, storms) {
  const rootOf = storms.find((storm) => storm.root === index);
  const pausedBy = !rootOf && storms.find((storm) => storm.victims.includes(index));
  const counts = Object.entries(tile.counts).filter(([health]) => health !== "ok");
  const state = tile.group ? Object.entries(tile.counts).map(([health, count]) => `${count} ${health}`) : [tile.health];
  const title = [tile.label, ...state, rootOf && ORIGINS[rootOf.origin], pausedBy && "paused by a storm"].filter(
    Boolean,
  );
  const alertId = rootOf?.alert_id ?? tile.alert_id;
  let href = withQuery("#/ports", { device: tile.label });
  if (tile.group) href = withQuery("#/", { group: tile.group });
  else if (alertId) href = alertUrl(alertId);
  const glyph = tile.health !== "ok" ? GLYPHS[tile.health] : pausedBy && "‖";
  return h(
    `a.tile.${tile.health}.${rootOf ? "root" : ""}.${pausedBy ? "victim" : ""}.${tile.group ? "group" : ""}`,
    { href, title: title.join(", "), "aria-label": title.join(", ") },
    rootOf && h("span.flag", rootOf.origin),
    glyph && h("span.glyph", glyph),
    h("span.label", tile.label),
    tile.group &&
      h(
        "span.tally",
        h("span.size", plural(tile.devices, ...TIERS[tile.tier])),
        counts.map(([health, n]) => badge(health, n)),
      ),
  );
}

function drawWires(wires, map, tiles) {
  const origin = wires.getBoundingClientRect();
  const boxes = new Map();
  const box = (element) => {
    if (!boxes.has(element)) {
      const { left, top, bottom, width } = element.getBoundingClientRect();
      boxes.set(element, { x: left + width / 2 - origin.left, top: top - origin.top, bottom: bottom - origin.top });
    }
    return boxes.get(element);
  };
  const own = (index) => box(tiles[index]);
  // A line to each host would hide all the rest, so the healthy cables of a rack are drawn as one.
  const shared = (index) => box(tiles[index].closest(".section"));
  const bundled = (index) => (map.tiles[index].tier === "host" ? shared(index) : own(index));
  const cables = new Set(map.edges.map(({ tiles: [a, b] }) => curve(bundled(a), bundled(b))));
  const faulty = map.edges.filter((edge) => edge.health);
  const arrows = map.storms.flatMap((storm) => {
    const isFirst = ([source]) => source === storm.root && storm.origin === "root";
    const first = storm.arrows.filter(isFirst).map(([a, b]) => curve(own(a), own(b)));
    const rest = storm.arrows.filter((arrow) => !isFirst(arrow)).map(([a, b]) => curve(own(a), bundled(b)));
    return [
      [...new Set(rest)].map((d) => svg("path.spread", { d, "marker-end": "url(#arrow)" })),
      first.map((d) => svg("path.spread.first", { d, "marker-end": "url(#arrow)" })),
    ];
  });
  const head = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  fill(
    wires,
    svg("marker", head, svg("path", { d: "M0 0 8 4 0 8z" })),
    svg("path.cables", { d: [...cables].join("") }),
    arrows,
    faulty.map(({ tiles: [a, b], health }) => svg(`path.fault.${health}`, { d: curve(own(a), own(b)) })),
  );
}

function curve(from, to) {
  const point = (x, y) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  if (from.bottom > to.top && to.bottom > from.top) {
    const above = Math.min(from.top, to.top) - 24;
    return `M${point(from.x, from.top)}C${point(from.x, above)} ${point(to.x, above)} ${point(to.x, to.top)}`;
  }
  const [start, end] = from.top < to.top ? [from.bottom, to.top] : [from.top, to.bottom];
  return `M${point(from.x, start)}L${point(to.x, end)}`;
}
