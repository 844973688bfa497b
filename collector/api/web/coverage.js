// What the collector cannot see: one entry for each thing to do, with those that hide the most first.

import { get, getNow } from "./api.js";
import { withCommands } from "./commands.js";
import { FIRST_NAMED, deviceList } from "./devices.js";
import { h, region } from "./dom.js";
import { badge, plural, words } from "./format.js";

const PATH = "api/v1/coverage";

export const getCoverage = () => get(PATH, { limit: FIRST_NAMED });
export const ignoredCount = ({ ignored }) => ignored.reduce((sum, each) => sum + each.count, 0);
export const hidesAll = (gap) => gap.hides.some((hidden) => !hidden.kinds.length);

export function coverageView() {
  const element = region(h("div.narrow"), (coverage) => [drawHeading(coverage), h("ol.gaps", coverage.gaps.map(drawGap))]);
  return { title: "Coverage", element, refresh: async () => element.show(await getCoverage()) };
}

function drawHeading(coverage) {
  const { devices, unreported, ignored, gaps } = coverage;
  const wanted = devices - ignoredCount(coverage);
  const reporting = `${(wanted - unreported.count).toLocaleString("en")} of ${plural(wanted, "device")} reporting`;
  let advice = "Where a fault cannot be seen, the lack of an alert proves nothing. The gaps that hide the most come first.";
  if (!gaps.length) advice = wanted ? "Every detector has what it needs." : "No device is watched, so nothing can be seen.";
  return h(
    "section.panel",
    h("header", h("h1", "Coverage"), badge(wanted && !unreported.count ? "ok" : "unknown", reporting)),
    h("p", advice),
    ignored.map(({ reason, ...listed }) => {
      const findAll = async (all) => (await getNow(PATH, all)).ignored.find((each) => each.reason === reason);
      const names = deviceList(listed, "Ignored by the config", findAll);
      return h("p.muted.ignored", `Ignored by the config${reason && ` (${reason})`}: `, names);
    }),
  );
}

export function drawGap(gap) {
  const findGap = async (all) => (await getNow(PATH, all)).gaps.find((each) => each.remedy === gap.remedy);
  const drawHidden = (hidden) => {
    const isSame = (each) => each.lacks === hidden.lacks && String(each.kinds) === String(hidden.kinds);
    const findAll = async (all) => (await findGap(all))?.hides.find(isSame);
    const where = hidden.count < gap.count && [" Only on ", deviceList(hidden, `Without ${hidden.lacks}`, findAll)];
    return h("li", hiddenInWords(hidden), where);
  };
  return h(
    `li.panel.gap.${hidesAll(gap) ? "warning" : "unknown"}`,
    h("header", h("h2", gap.remedy), h("div.tags", privilegeTag(gap), h("span.tag", plural(gap.count, "device")))),
    h("ul", gap.hides.map(drawHidden)),
    h("p", h("strong", "To close it: "), withCommands(gap.action), " ", h("span.muted", `See ${gap.manual}.`)),
    deviceList(gap, gap.remedy, findGap),
  );
}

export const privilegeTag = ({ privilege }) => privilege && h("span.tag", `Needs ${privilege}`);

function hiddenInWords({ kinds, lacks, is_partial: isPartial }) {
  if (!kinds.length) return "They send nothing, which hides every fault that their neighbours cannot see.";
  const runbooks = kinds.map((kind, at) => [at > 0 && ", ", h("a", { href: `runbooks/${kind}` }, words(kind))]);
  return ["Hides ", isPartial && "part of ", runbooks, ", for lack of ", withCommands(lacks), "."];
}
