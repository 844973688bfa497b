// Names, numbers and times as people read them.

import { withQuery } from "./api.js";
import { h } from "./dom.js";

export const GLYPHS = { ok: "✓", unknown: "?", warning: "▲", critical: "✕", resolved: "✓" };
const CAPITALS = /\b(ber|fec|flr|pfc|ecn|cnps?|crc|nic|rtt|rx|tx|mtu|gid|acs|iommu|gpu|lid|guid|pci|dscp|imex)\b/g;
const SPELLINGS = { nvlink: "NVLink", nvswitch: "NVSwitch", pcie: "PCIe", gpudirect: "GPUDirect", pkey: "P_Key" };
const SPELLED = new RegExp(Object.keys(SPELLINGS).join("|"), "gi");
const CAUSES = { none: "No master" };
const VERBATIM = /^(found|expected|xid|sxid)$|_lids?$/; // numbers that people type or search for
const UNITS = { dbm: "dBm", db: "dB", c: "°C", us: "µs", gbps: "Gb/s", m: "m", per_s: "/s", rate: "/s" };
const UNIT = /_(dbm|db|c|us|gbps|m|per_s|rate)$/;
const SECONDS = /(?<!_per)_s$|^seconds_/;
const SHARE = /(share|utilization|^paused|^pausing)$/;
const LABELS = {
  paused: "Paused by the peer",
  pausing: "Pausing the peer",
  error_rate: "Errors past FEC",
  pausing_share: "Time pausing the peer",
  paused_share: "Time paused by the peer",
  estimated: "Estimated from frame counts",
  link_gbps: "What the link carries",
  ports_gbps: "What its ports need",
  rx_drop_db: "RX power under its past",
  tx_drop_db: "TX power under its past",
  peer_rx_drop_db: "Peer RX power under its past",
  peer_tx_drop_db: "Peer TX power under its past",
  seconds_to_fec_limit: "Time to the FEC limit",
};

let clockAheadMs = 0;

/** Ages go by the collector's clock, which need not agree with the browser's. */
export function setClock(stamp) {
  clockAheadMs = Date.parse(stamp) - Date.now();
}

export const now = () => Date.now() + clockAheadMs;

export function words(name) {
  const text = name.replaceAll("_", " ").replace(CAPITALS, (word) => word.toUpperCase());
  return (text.charAt(0).toUpperCase() + text.slice(1))
    .replace(/\b([Pp]re) FEC/, "$1-FEC")
    .replace(SPELLED, (word) => SPELLINGS[word.toLowerCase()]);
}

export const causeInWords = (cause) => CAUSES[cause] ?? words(cause);
export const inWords = (names) => Object.fromEntries(names.map((name) => [name, words(name)]));
export const label = (name) => LABELS[name] ?? words(name.replace(/_(dbm|db|c|us|gbps|m|per_s|s)$/, ""));
export const isShare = (name) => SHARE.test(name);
export const gpuHours = (hours) =>
  `${hours >= 10 ? Math.round(hours).toLocaleString("en") : Number(hours.toPrecision(2))} GPU-hours`;

export const plural = (count, noun, nouns = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : nouns}`;

/** `names` are the first of `count`. */
export const someOf = (names, count) =>
  names.join(", ") + (count > names.length ? ` and ${count - names.length} more` : "");

export function quantity(name, value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map((each) => quantity(name, each)).join(name === "cycle" ? " → " : ", ");
  if (typeof value === "object") return value.device ? placeName(value.device, value.port) : JSON.stringify(value);
  if (typeof value !== "number" || VERBATIM.test(name)) return String(value);
  if (isShare(name)) return `${Number((value * 100).toFixed(1))}%`;
  if (SECONDS.test(name)) return duration(value);
  const tiny = value !== 0 && Math.abs(value) < 0.01;
  const digits = tiny
    ? value.toExponential(1)
    : value.toLocaleString("en", { maximumFractionDigits: 2, signDisplay: "negative" });
  return UNIT.test(name) ? `${digits} ${UNITS[name.match(UNIT)[1]]}` : digits;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

const DAY_AND_TIME = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
export const localTime = (stamp) =>
  new Date(stamp).toLocaleString(undefined, { ...DAY_AND_TIME, hourCycle: "h23", timeZoneName: "short" });

export function age(stamp) {
  return h("time.age", { datetime: stamp, title: localTime(stamp) }, ageText(stamp));
}

export function updateAges() {
  for (const time of document.querySelectorAll("time.age")) time.textContent = ageText(time.dateTime);
}

function ageText(stamp) {
  const seconds = (now() - Date.parse(stamp)) / 1000;
  return seconds < -5 ? `in ${duration(-seconds)}` : `${duration(Math.max(seconds, 0))} ago`;
}

export const moment = (stamp) => stamp && [localTime(stamp), " ", h("span.muted", "(", age(stamp), ")")];
export const placeName = (device, port) => (port ? `${device} ${port}` : device);
export const alertUrl = (id) => `#/alerts/${encodeURIComponent(id)}`;
export const pastUrl = (device, port, period) => withQuery("#/port", { device, port, ...period });
export const mapUrl = (device) => withQuery("#/", { device });

/** The handler of a form whose fields are the parameters of `page`. */
export const goTo = (page) => (event) => {
  event.preventDefault();
  const typed = [...new FormData(event.currentTarget)].map(([name, text]) => [name, text.trim()]);
  location.hash = withQuery(page, Object.fromEntries(typed));
};

export function place(device, port) {
  return device && h("a.name", { href: withQuery("#/ports", { device, port }) }, placeName(device, port));
}

export function badge(health, text = health) {
  return h(`span.badge.${health}`, h("span", { "aria-hidden": "true" }, GLYPHS[health]), text);
}
