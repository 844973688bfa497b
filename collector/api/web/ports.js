// Search results, a device's ports, and one port with its link's history.

import { alertTable } from "./alerts.js";
import { get, orElse, withQuery } from "./api.js";
import { h, panel, region, table } from "./dom.js";
import { alertUrl, badge, mapUrl, moment, pastUrl, place, placeName, plural, quantity, words } from "./format.js";
import { ownSettings } from "./own_settings.js";

const MOST_PORTS = 300;
const SIGNALS = [
  ["speed_gbps", "Speed"],
  ["pre_fec_ber", "Pre-FEC BER"],
  ["rx_power_dbm", "RX power"],
  ["module_temp_c", "Module"],
  ["tx_utilization", "TX load"],
  ["paused", "Paused"],
  ["pausing", "Pausing"],
];
const HEADINGS = ["Health", "Port", "Rack", "Cabled to", "Link", ...SIGNALS.map(([, name]) => name), "Serial", ""];

export function portsView({ q, device, port }) {
  const title = device ? placeName(device, port) : q ? `Ports that match “${q}”` : "Ports";
  const links = device && [
    port && h("a.button", { href: pastUrl(device, port) }, "Plots and events"),
    port && h("a.button", { href: withQuery("#/ports", { device }) }, "All its ports"),
    h("a.button", { href: mapUrl(device) }, "Show on the map"),
    h("a.button", { href: withQuery("#/alerts", { state: "all", device }) }, "Alerts of this device"),
  ];
  const header = h("header", h("h2", title), h("div.buttons", links));
  const list = region(h("div"), drawPorts);
  const whole = region(h("div"), (alerts) => alerts.length > 0 && panel("Firing on the whole device", alertTable(alerts)));
  const history = historyPanel();
  const own = device ? ownSettings(device, port, { withPast: true }) : null;
  return {
    title,
    element: h("div", h("section.panel", header, list), whole, history, own?.element),
    async refresh(firing) {
      const query = { q: port ?? q, device, limit: MOST_PORTS };
      const [{ ports }, past] = await Promise.all([
        get("api/v1/ports", query).catch((error) => (error.status === 404 ? { ports: [] } : Promise.reject(error))),
        device && port && linkHistory(device, port),
        own?.refresh(),
      ]);
      list.show(port ? ports.filter((each) => each.port === port) : ports);
      history.show(past);
      // Such an alert colours no port, so the ports alone would look well.
      whole.show(firing.alerts.filter(({ faulty }) => faulty.some((at) => at.ongoing && !at.port && at.device === device)));
    },
  };
}

function drawPorts(ports) {
  if (!ports.length) return h("p.empty", "No port matches.");
  const rows = ports.map((port) => [
    [badge(port.health), drawReasons(port)],
    [place(port.device, port.port), port.description && h("div.muted", port.description)],
    h("a.nowrap", { href: mapUrl(port.device), title: `Show ${port.device} on the map` }, port.rack ?? "On the map"),
    place(port.peer_device, port.peer_port) ?? "–",
    linkState(port.signals),
    ...SIGNALS.map(([name]) => h("span.nowrap", quantity(name, port.signals[name]))),
    h("span.nowrap", port.module_serial ?? "–"),
    h("a", { href: pastUrl(port.device, port.port) }, "History"),
  ]);
  return [
    table(HEADINGS, rows),
    ports.length === MOST_PORTS && h("p.empty", `These are the first ${MOST_PORTS}. Add a word to the search.`),
  ];
}

/** The figures are those of this moment, and a port that flaps or loses frames in bursts can look well in them. */
function drawReasons({ health, alerts, signals }) {
  if (alerts.length) {
    return alerts.map(({ id, kind, summary }) =>
      h("div.reason", h("a", { href: alertUrl(id) }, h("strong", words(kind))), ": ", summary),
    );
  }
  if (health !== "unknown") return null;
  if (signals.saturated > 0) return h("div.muted", "A counter is stuck");
  return signals.oper_up !== 0 && h("div.muted", "No readings");
}

function linkState({ admin_up: enabled, oper_up: up }) {
  if (enabled === 0) return "shut";
  return up === undefined ? "–" : up ? "up" : "down";
}

export const linkHistory = (device, port) => get("api/v1/links/history", { device, port }).catch(orElse(null));
export const historyPanel = () => region(h("div"), (past) => past && panel("History of this link", drawHistory(past)));

function drawHistory({ alerts, repairs }) {
  const incidents = new Set(alerts.map((alert) => alert.incident_id)).size;
  const replaced = repairs.map((repair) => [
    moment(repair.at),
    place(repair.device, repair.port),
    repair.removed,
    repair.fitted,
  ]);
  return [
    incidents > 1 && h("p.notice", `A repeat offender: ${plural(incidents, "incident")} on this link.`),
    alerts.length ? alertTable(alerts) : h("p.empty", "No alert on record."),
    repairs.length > 0 && table(["Module replaced", "In", "Old serial", "New serial"], replaced),
  ];
}
