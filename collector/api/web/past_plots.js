// The events and the levels of a cable's two ends, one plot under the other, on one time axis.

import { fill, h, panel } from "./dom.js";
import { quantity } from "./format.js";
import { colourOf, drawable, levelTicks, plainAxis, plotSet, scale } from "./plots.js";

export const EVENT_NAMES = {
  flap: "Link drops",
  errors: "Errors",
  discards: "Discards",
  retransmissions: "Retransmissions",
  pause: "Heavy pause",
  module: "New module",
  setting: "New setting",
  log: "Log line",
  unwatched: "Not watched",
};
const LEVELS = {
  pre_fec_ber: "Pre-FEC BER, worst",
  effective_ber: "Effective BER, worst",
  rx_power_dbm: "RX power in dBm, lowest",
  tx_power_dbm: "TX power in dBm, lowest",
  module_temp_c: "Module in °C, highest",
  load: "Load, mean",
};
const KINDS = Object.keys(EVENT_NAMES);
const END_COLOURS = ["--accent", "--paused"];
const [EVENTS_HEIGHT, LEVEL_HEIGHT, LABELS_WIDTH] = [210, 112, 104];
const formatOf = (name) => (name === "load" ? "tx_utilization" : name);
const seconds = (stamp) => Date.parse(stamp) / 1000;

/** `narrow` is called with the two times between which the reader has dragged. */
export function pastPlots(narrow) {
  const stack = h("div.past");
  const note = h("span.muted", "Grey is time in which this port was not watched. Drag to narrow the period.");
  const element = panel(["Both ends", note], stack);
  const shown = { ends: [], axis: [0, 1], narrow };
  const plots = plotSet(stack);
  element.hidden = true;
  return {
    element,
    show(ends, axis) {
      Object.assign(shown, { ends, axis });
      element.hidden = false;
      const names = Object.keys(LEVELS).filter((name) =>
        ends.some((end) => end.series[name].some((value) => drawable(name, value) !== null)),
      );
      const build = () => {
        const readOuts = () => ends.map((end, at) => h(`output.end-${at}`));
        const figures = names.map((name) => h("figure", h("figcaption", LEVELS[name], h("span", readOuts()))));
        const events = h("figure");
        fill(stack, events, figures);
        const levels = names.map((name, at) => [name, levelPlot(figures[at], name, shown)]);
        return [...levels, ["events", eventPlot(events, shown)]];
      };
      for (const [name, plot] of plots.of([ends.length, names].join(), build))
        plot.setData(name === "events" ? [axis, [0, 0]] : uPlot.join(ends.map((end) => steps(end.series, name))));
    },
    close: plots.close,
  };
}

/** Each roll-up is level for its whole time, and no line crosses a gap. */
function steps(series, name) {
  const [times, values] = [[], []];
  const add = (time, value) => {
    times.push(Math.max(time, (times.at(-1) ?? 0) + 0.001));
    values.push(value);
  };
  series.time.forEach((time, at) => {
    if (at && time > series.until[at - 1]) add(series.until[at - 1], null);
    add(time, drawable(name, series[name][at]));
    add(series.until[at], drawable(name, series[name][at]));
  });
  return [times, values];
}

function eventPlot(figure, shown) {
  const lanes = KINDS.map((kind, at) => KINDS.length - at - 0.5);
  const drawEvents = (plot) =>
    shown.ends.forEach((end, at) => {
      const height = (plot.bbox.height / KINDS.length) * 0.36;
      plot.ctx.fillStyle = colourOf(figure, END_COLOURS[at])();
      for (const event of end.events) {
        const middle = plot.valToPos(lanes[KINDS.indexOf(event.kind)], "y", true);
        paint(plot, event, middle + (at - 1) * height, height);
      }
    });
  const axis = { splits: () => lanes, values: () => Object.values(EVENT_NAMES) };
  const parts = { height: EVENTS_HEIGHT, y: { range: [0, KINDS.length] }, axis, series: [{ points: { show: false } }] };
  return newPlot(figure, shown, parts, { draw: [drawEvents] });
}

function levelPlot(figure, name, shown) {
  const readOut = (plot) =>
    figure.querySelectorAll("output").forEach((output, at) => {
      const { time, until, [name]: values } = shown.ends[at].series;
      const pointed = plot.cursor.left >= 0 && plot.posToVal(plot.cursor.left, "x");
      const index = pointed ? time.findIndex((from, at) => from <= pointed && pointed <= until[at]) : time.length - 1;
      output.textContent = quantity(formatOf(name), values[index]);
    });
  const series = shown.ends.map((end, at) => ({
    stroke: colourOf(figure, END_COLOURS[at]),
    width: at ? 1.5 : 2.5,
    points: { show: false },
  }));
  const axis = { space: 22, ...levelTicks(formatOf(name)) };
  const parts = { height: LEVEL_HEIGHT, y: scale(formatOf(name)), axis, series };
  return newPlot(figure, shown, parts, { setCursor: [readOut], draw: [readOut] });
}

function newPlot(figure, shown, { height, y, axis, series }, hooks) {
  const shadeGaps = (plot) => {
    plot.ctx.fillStyle = `${colourOf(figure, "--unknown")().trim()}30`;
    const gaps = shown.ends[0].events.filter((event) => event.kind === "unwatched");
    for (const gap of gaps) paint(plot, gap, plot.bbox.top, plot.bbox.height);
  };
  const narrow = (plot) => {
    const [from, to] = [plot.select.left, plot.select.left + plot.select.width].map((x) => plot.posToVal(x, "x"));
    if (plot.select.width > 8) shown.narrow(Math.floor(from), Math.ceil(to));
  };
  const options = {
    width: figure.clientWidth,
    height,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false }, sync: { key: "past" } },
    scales: { x: { range: () => shown.axis }, y },
    axes: [
      { ...plainAxis(figure), size: 24, space: 110, values: (plot, times) => times.map(timeLabel(times)) },
      { ...plainAxis(figure), size: LABELS_WIDTH, filter: (plot, values) => values, ...axis },
    ],
    series: [{}, ...series],
    hooks: { drawAxes: [shadeGaps], setSelect: [narrow], ...hooks },
  };
  return new uPlot(options, [[], ...series.map(() => [])], figure);
}

function timeLabel(times) {
  const step = times[1] - times[0];
  const day = times.at(-1) - times[0] > 43_200 && { month: "short", day: "numeric" };
  const clock = !(step >= 86_400) && { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const parts = { ...day, ...clock, ...(step < 60 && { second: "2-digit" }) };
  return (time) => new Date(time * 1000).toLocaleString(undefined, parts);
}

/** However short an event is, it stays wide enough to see. A hairline parts it from the next. */
function paint(plot, event, top, height) {
  const { left, width } = plot.bbox;
  const [from, to] = [event.time, event.until].map((stamp) => plot.valToPos(seconds(stamp), "x", true));
  if (to < left || from > left + width) return;
  const least = 3 * devicePixelRatio;
  const start = Math.min(Math.max(from, left), left + width - least);
  plot.ctx.fillRect(start, top, Math.max(Math.min(to, left + width) - start - 1, least), height);
}
