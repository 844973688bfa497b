// The fleet's settings: the odd ones, those that are split, those that agree, and what was not read.

import { alertTable } from "./alerts.js";
import { asProblem, get, getNow, withQuery } from "./api.js";
import { withCommands } from "./commands.js";
import { drawGap, getCoverage, hidesAll } from "./coverage.js";
import { FIRST_NAMED, deviceList } from "./devices.js";
import { h, panel, region, table } from "./dom.js";
import { alertUrl, badge, plural } from "./format.js";

const PATH = "api/v1/settings";
const KIND = "misconfigured";
const MORE_VALUES = 100;
const EVERY_MS = 10000; // a large fleet's settings are dear to list, and are read once a minute
export const STATES = {
  wrong: ["warning", "odd"],
  split: ["unknown", "split"],
  agreed: ["ok", "agreed"],
  not_judged: ["unknown", "not compared"],
};

export function settingsView({ setting, values }) {
  const query = { setting, values };
  const parts = {
    wrong: (rows, alerts) => [rows.map((row) => drawDifference(row, query)), alerts.length > 0 && alertTable(alerts)],
    split: (rows) => [
      h("p.muted", "Like devices differ and no host is to blame, as with no clear majority or during an upgrade."),
      rows.map((row) => drawDifference(row, query)),
    ],
    agreed: (rows) => drawBrief(rows, query),
    not_judged: (rows) => [
      h("p.muted", "These have too few like devices, or are checked only against other settings."),
      drawBrief(rows, query),
    ],
  };
  const titles = { wrong: "Odd ones", split: "Split", agreed: "Agreed", not_judged: "Not compared" };
  const sections = Object.entries(parts).map(([state, draw]) => [
    state,
    region(h(`div.${state}`), (rows, alerts) => rows.length + alerts.length > 0 && panel(titles[state], draw(rows, alerts))),
  ]);
  const heading = region(h("section.panel"), (...data) => drawHeading(setting, ...data));
  const unread = region(h("div.unread"), (gaps) => gaps.length > 0 && [h("h2", "Not read"), h("ol.gaps", gaps.map(drawGap))]);
  let dueAt = 0;
  return {
    title: "Settings",
    element: h("div.narrow", heading, sections.map(([, section]) => section), unread),
    async refresh(firing) {
      if (Date.now() < dueAt) return;
      const [{ settings = [], problem }, coverage] = await Promise.all([
        get(PATH, { ...query, limit: FIRST_NAMED }).catch(asProblem),
        getCoverage(),
      ]);
      dueAt = Date.now() + EVERY_MS;
      // Some are about a setting that is absent, and so has no value to list.
      const linked = new Set(settings.flatMap((row) => row.values.map((value) => value.alert_id)));
      const unlinked = firing.alerts.filter((alert) => !setting && alert.kind === KIND && !linked.has(alert.id));
      const gaps = coverage.gaps.filter((gap) => hidesAll(gap) || gap.hides.some(({ kinds }) => kinds.includes(KIND)));
      const byState = Object.groupBy(settings, (row) => row.state);
      heading.show(problem, Object.entries(byState).map(([state, rows]) => [state, rows.length]), gaps.length);
      for (const [state, section] of sections) section.show(byState[state] ?? [], state === "wrong" ? unlinked : []);
      unread.show(gaps);
    },
  };
}

function drawHeading(setting, problem, counts, gaps) {
  const toUnread = () => document.querySelector(".unread").scrollIntoView();
  const totals = counts.map(([state, count]) => badge(STATES[state][0], `${count} ${STATES[state][1]}`));
  return [
    h(
      "header",
      h("h1", "Settings"),
      h(
        "div.totals",
        totals,
        gaps > 0 && h("button", { onclick: toUnread }, "What was not read"),
        setting && h("a.button", { href: "#/settings" }, "All settings"),
      ),
    ),
    problem
      ? h("p.problem", { role: "alert" }, `No list: ${problem}.`)
      : h("p", counts.length ? "Each device is compared with its like." : "No device has stated a setting that is compared."),
  ];
}

/** Titles are written for the middle of a sentence. A name such as nvidia_peermem keeps its case. */
export function settingTitle(title) {
  const bare = title.replace(/^a |,$/g, "");
  return /^\S*_|^netdev/.test(bare) ? bare : bare.charAt(0).toUpperCase() + bare.slice(1);
}

function drawDifference(row, query) {
  const tag = row.state === "wrong" && h("span.tag", row.slows_jobs ? "Slows or stops jobs" : "Can wait");
  return h(
    "section.difference",
    h("header", h("strong", settingTitle(row.title)), h("span.muted", `among ${row.among}`), tag, unreadBadge(row)),
    drawValues(row, query),
  );
}

function drawBrief(rows, query) {
  const cells = (row) => [
    [h("strong", settingTitle(row.title)), " ", unreadBadge(row), h("div.muted", `among ${row.among}`)],
    drawValues(row, query),
  ];
  return table(["Setting", "Values, and who has them"], rows.map(cells), "stacked");
}

const unreadBadge = ({ unread }) => unread > 0 && badge("unknown", `not read on ${plural(unread, "device")}`);

function drawValues(row, query) {
  const more = withQuery("#/settings", { setting: row.setting, values: row.values.length + MORE_VALUES });
  return [
    row.values.map((value) => drawValue(row, value, query)),
    row.more_values > 0 && h("a", { href: more }, plural(row.more_values, "more value")),
  ];
}

function drawValue({ setting, title, group }, value, query) {
  async function findAll(all) {
    const { settings } = await getNow(PATH, { ...query, ...all, setting });
    return settings.find((row) => row.group === group)?.values.find((each) => each.value === value.value);
  }
  const { count, places, wrong_places: wrong } = value;
  const ports = places > count ? `${plural(places, "port")} of ` : "";
  const partly = wrong > 0 && wrong < places ? `, odd at ${wrong.toLocaleString("en")}` : "";
  return h(
    `div.value.${wrong ? "warning" : ""}`,
    h("div", h("code", value.value), h("div.muted", ports + plural(count, "device") + partly)),
    h("div", deviceList(value, `${settingTitle(title)} ${value.value}`, findAll), drawMend(value)),
  );
}

export function drawMend({ reason, action, alert_id: id }) {
  if (!action) return null;
  const alert = id ? h("a", { href: alertUrl(id) }, "Open the alert") : h("span.muted", "No alert is firing for it.");
  return h("p.mend", `Odd, since ${reason}. `, withCommands(action), " ", alert);
}
