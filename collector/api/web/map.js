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
  const faults = svg("svg.wires.faults", { "aria-hidden": "true" });
  let map, tiles;
  const tiers = region(h("div.tiers"), (shown, storms, sought) => {
    tiles = shown.map((tile, index) => tileElement(tile, index, storms));
    tiles[sought]?.classList.add("sought");
    return Object.keys(TIERS).map((tier) => tierElement(tier, shown, tiles));
  });
  const canvas = h("div.map", wires, tiers, faults);
  const redraw = () => map && drawWires(wires, faults, map, tiles);
  const observer = new ResizeObserver(redraw);
  observer.observe(canvas);
  return {
    element: h("div", h("div.scroll", canvas), legend()),
    show(latest) {
      const isFirst = !map;
      map = latest;
      tiers.show(map.tiles, map.storms, map.sought);
      redraw();
      if (isFirst) tiles[map.sought]?.scrollIntoView({ block: "nearest", inline: "center" });
    },
    close: () => observer.disconnect(),
  };
}

function legend() {
  return h(
    "div.legend",
    ["ok", "warning", "critical"].map((health) => badge(health)),
    badge("unknown", "unknown: not reporting, or ignored"),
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
  const roots = storms.filter((storm) => storm.root === index);
  const [rootOf] = roots;
  const pausedBy = !rootOf && storms.find((storm) => storm.victims.includes(index));
  const counts = Object.entries(tile.counts);
  const state = tile.group ? counts.map(([health, count]) => `${count} ${health}`) : [tile.health];
  const marks = [rootOf && ORIGINS[rootOf.origin], pausedBy && "paused by a storm"];
  const title = [tile.label, ...state, ...marks].filter(Boolean).join(", ");
  const troubled = counts.map(([health, count]) => health !== "ok" && badge(health, count));
  const alertId = rootOf?.alert_id ?? tile.alert_id;
  let href = withQuery("#/ports", { device: tile.label });
  if (tile.group) href = withQuery("#/", { group: tile.group });
  else if (alertId) href = alertUrl(alertId);
  const glyph = tile.health !== "ok" ? GLYPHS[tile.health] : pausedBy && "‖";
  const classes = [tile.health, rootOf && "root", pausedBy && "victim", tile.group && "group", tile.in_focus && "focus"];
  return h(
    `a.tile.${classes.filter(Boolean).join(".")}`,
    { href, title, "aria-label": title },
    rootOf && h("span.flag", roots.length > 1 ? plural(roots.length, "storm") : rootOf.origin),
    glyph && h("span.glyph", glyph),
    h("span.label", tile.label),
    tile.group && h("span.tally", h("span.size", plural(tile.devices, ...TIERS[tile.tier])), troubled),
  );
}

function drawWires(wires, faults, map, tiles) {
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
  // An end on the very edge of a stacked tile could belong to the next one.
  const inset = (index) => ({ x: own(index).x, top: own(index).top + 4, bottom: own(index).bottom - 4 });
  // A line to each host would hide all the rest, so the healthy cables of a rack are drawn as one.
  const shared = (index) => box(tiles[index].closest(".section"));
  const bundled = (index) => (map.tiles[index].tier === "host" ? shared(index) : own(index));
  const cables = new Set(map.edges.map(({ tiles: [a, b] }) => curve(bundled(a), bundled(b))));
  const [first, rest] = [[], new Set()];
  for (const { root, origin, arrows } of map.storms) {
    for (const [a, b] of arrows) {
      if (a === root && origin === "root") first.push(curve(inset(a), inset(b)));
      else rest.add(curve(own(a), bundled(b)));
    }
  }
  const head = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  fill(
    wires,
    svg("marker", head, svg("path", { d: "M0 0 8 4 0 8z" })),
    svg("path.cables", { d: [...cables].join("") }),
    [...rest].map((d) => svg("path.spread", { d, "marker-end": "url(#arrow)" })),
  );
  const fault = ({ tiles: [a, b], health, alert_id: id }) => faultyCable(inset(a), inset(b), health, id === map.focus);
  // These lie above the tiles and are outlined, so that they seem to join none that they merely cross.
  fill(
    faults,
    map.edges.filter((edge) => edge.health).map(fault),
    first.map((d) => [svg("path.outline", { d }), svg("path.spread.first", { d, "marker-end": "url(#arrow)" })]),
  );
}

function faultyCable(from, to, health, inFocus) {
  const d = curve(from, to);
  const dots = ends(from, to).map(([cx, cy]) => svg("circle", { cx, cy, r: 4 }));
  return svg(`g.fault.${health}.${inFocus ? "focus" : ""}`, svg("path.outline", { d }), svg("path", { d }), dots);
}

const isBeside = (one, other) => one.bottom > other.top && other.bottom > one.top;

function ends(from, to) {
  const edge = (own, other) => [own.x, own.top < other.top && !isBeside(own, other) ? own.bottom : own.top];
  return [edge(from, to), edge(to, from)];
}

function curve(from, to) {
  const point = (x, y) => `${x.toFixed(1)} ${y.toFixed(1)}`;
  const [start, end] = ends(from, to).map(([x, y]) => point(x, y));
  if (!isBeside(from, to)) return `M${start}L${end}`;
  const above = Math.min(from.top, to.top) - 24;
  return `M${start}C${point(from.x, above)} ${point(to.x, above)} ${end}`;
}
