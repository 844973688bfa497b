// An alert's signals over time, one small plot each, with the onset marked.

import { fill, h, panel } from "./dom.js";
import { age, isShare, label, quantity } from "./format.js";

const HEIGHT = 124;
// The signal that made the alert comes first. The rest are there to rule other things out.
const LEADING = {
  pause_storm: ["pausing", "paused"],
  pfc_deadlock: ["pausing", "paused"],
  congestion: ["tx_utilization"],
  uplink_imbalance: ["tx_utilization"],
  overheating: ["module_temp_c"],
  latency: ["rtt_us"],
  probe_loss: ["rtt_us", "tx_utilization"],
  retransmissions: ["tx_utilization"],
};
const isBer = (name) => name.endsWith("_ber");
const OPTICAL = ["pre_fec_ber", "rx_power_dbm", "error_rate"];

export function evidencePlots() {
  const grid = h("div.plots");
  const note = h("span.muted");
  const element = panel(["Signals of the port", note], grid);
  const plots = plotSet(grid);
  return {
    element,
    show({ time, ...signals }, alert) {
      const leading = LEADING[alert.kind] ?? OPTICAL;
      const names = [...new Set([...leading, ...Object.keys(signals)])].filter((name) => name in signals);
      element.hidden = !names.length;
      if (names.length)
        fill(
          note,
          "The last point is from ",
          age(new Date(time.at(-1) * 1000).toISOString()),
          ". The dashed line is the onset.",
        );
      const build = () => {
        const figures = names.map((name) => h("figure", h("figcaption", label(name), h("output"))));
        fill(grid, figures);
        return names.map((name, at) => [name, newPlot(figures[at], name, alert, leading.includes(name))]);
      };
      for (const [name, plot] of plots.of(names.join(), build))
        plot.setData([time, signals[name].map((value) => drawable(name, value))]);
    },
    close: plots.close,
  };
}

/** Plots that follow the width of `container`. `build` gives pairs of a name and a plot, when their shape changes. */
export function plotSet(container) {
  let [plots, builtFor] = [[], null];
  const fit = ([, plot]) => plot.setSize({ width: plot.root.parentNode.clientWidth, height: plot.height });
  const observer = new ResizeObserver(() => plots.forEach(fit));
  observer.observe(container);
  const destroy = () => plots.forEach(([, plot]) => plot.destroy());
  return {
    of(shape, build) {
      if (shape !== builtFor) {
        destroy();
        [plots, builtFor] = [build(), shape];
      }
      return plots;
    },
    close() {
      observer.disconnect();
      destroy();
    },
  };
}

export const drawable = (name, value) => (isBer(name) ? value || null : value); // a logarithmic axis has no zero

/** A function, so that a plot follows a change between light and dark. */
export const colourOf = (figure, variable) => () => getComputedStyle(figure).getPropertyValue(variable);

export const plainAxis = (figure) => ({
  stroke: colourOf(figure, "--muted"),
  grid: { stroke: colourOf(figure, "--line"), width: 1 },
  ticks: { show: false },
  font: "11px system-ui, sans-serif",
});

function newPlot(figure, name, alert, leads) {
  const colour = (variable) => colourOf(figure, variable);
  const axis = plainAxis(figure);
  const clock = (plot, times) =>
    times.map((time) => new Date(time * 1000).toTimeString().slice(0, times[1] - times[0] < 60 ? 8 : 5));
  const readOut = (plot) => {
    const values = plot.data[1] ?? [];
    figure.querySelector("output").textContent = quantity(name, values[plot.cursor.idx ?? values.length - 1]);
  };
  const options = {
    width: figure.clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "evidence" } },
    scales: { y: scale(name) },
    axes: [
      { ...axis, size: 24, space: 70, values: clock },
      { ...axis, size: 50, space: 24, filter: (plot, values) => values, ...levelTicks(name) },
    ],
    series: [{}, { stroke: colour(leads ? "--accent" : "--muted"), width: leads ? 2 : 1.25, points: { show: false } }],
    hooks: { setCursor: [readOut], draw: [readOut, (plot) => markOnset(plot, alert, colour("--critical")())] },
  };
  return new uPlot(options, [[], []], figure);
}

/** Each axis has a least span, so that the noise of a steady signal does not look like an event. */
export function scale(name) {
  if (isBer(name)) {
    const decade = (ber) => 10 ** Math.round(Math.log10(ber));
    const range = (plot, low, high) => [decade(low ?? 1e-11) / 10, decade(high ?? 1e-5) * 10];
    return { distr: 3, range };
  }
  if (isShare(name)) return { range: [0, 1.04] };
  const margin = { rx_power_dbm: 1.5, tx_power_dbm: 1.5, module_temp_c: 4 }[name];
  return { range: (plot, low, high) => (margin ? [low - margin, high + margin] : [0, Math.max(1, high * 1.1)]) };
}

export function levelTicks(name) {
  const tick = (value) => (isBer(name) ? value?.toExponential(0) : quantity(name, value).split(" ")[0]);
  return { values: (plot, values) => values.map(tick), ...(isBer(name) && { splits: decades }) };
}

function decades(plot, axis, low, high) {
  const [first, last] = [low, high].map((value) => Math.round(Math.log10(value)));
  const step = Math.ceil((last - first) / 3);
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => 10 ** (first + index * step));
}

function markOnset(plot, alert, colour) {
  const { ctx, bbox } = plot;
  const x = plot.valToPos(Date.parse(alert.started_at) / 1000, "x", true);
  if (!(x >= bbox.left && x <= bbox.left + bbox.width)) return;
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour, lineWidth: devicePixelRatio });
  ctx.setLineDash([4, 4]);
  ctx.beginPath();
  ctx.moveTo(x, bbox.top);
  ctx.lineTo(x, bbox.top + bbox.height);
  ctx.stroke();
  ctx.restore();
}
