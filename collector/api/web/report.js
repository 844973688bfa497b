// The cable report, and the acceptance test of a new cluster. Its period and criteria live in the address.

import { fetchSlow, withQuery } from "./api.js";
import { withCommands } from "./commands.js";
import { field, fill, h, inWordsOf, panel, select, table } from "./dom.js";
import { alertUrl, badge, duration, localTime, pastUrl, placeName, plural } from "./format.js";

const ROUTE = "api/v1/report";
const MOST_LISTED = 200;
const PRESETS = { "": "None", nvidia: "NVIDIA bring-up" };
const RESULTS = { pass: ["ok", "Passed"], fail: ["critical", "Failed"], unknown: ["unknown", "Not proven"] };
const RATIO = { type: "number", min: 0, max: 1, step: "any" };
// By parameter: its label, and the attributes of its input.
const PERIOD = {
  since: ["From", { placeholder: "24h, or a UTC time" }],
  until: ["Until", { placeholder: "now" }],
};
const CRITERIA = {
  min_watched: ["Least time watched", { placeholder: "such as 125m" }],
  min_load: ["Least load, 0 to 1", RATIO],
  max_ber: ["Most BER before FEC", RATIO],
  max_effective_ber: ["Most BER after FEC", RATIO],
  max_symbol_ber: ["Most symbol BER", RATIO],
  max_flaps: ["Most link drops", { type: "number", min: 0 }],
};
const TITLE = { title: ["Title of the document", { maxlength: 200 }] };
const DOWNLOADS = [
  ["Acceptance document", "html", "acceptance.html"],
  ["Technicians' list", "worklist", "worklist.txt"],
  ["List as CSV", "worklist_csv", "worklist.csv"],
];

export function reportView(given) {
  const names = ["preset", ...Object.keys({ ...PERIOD, ...CRITERIA, ...TITLE })];
  const asked = Object.fromEntries(names.map((name) => [name, given[name]]));
  const problem = h("p.problem", { role: "alert" });
  const results = h("div");
  const leaving = new AbortController();
  const outdated = h(
    "p.notice",
    { role: "status", hidden: true },
    "These choices have not been judged. The result below is of the earlier ones; press Judge cables.",
  );
  const downloads = h("fieldset.buttons");
  let started = false;
  let judging = false;

  const inputs = (fields) =>
    Object.entries(fields).map(([name, [label, attributes]]) =>
      field(label, h("input", { name, value: asked[name], ...attributes })),
    );
  const form = h(
    "form.panel",
    { onsubmit, oninput: markIfOutdated },
    h("h2", "Cable report", h("span.muted", "A criterion that you fill in overrides the preset's.")),
    h("div.filters", inputs(PERIOD), field("Preset", select("preset", PRESETS, asked.preset)), inputs(TITLE)),
    h("div.filters", inputs(CRITERIA)),
    h("div", h("button.primary", "Judge cables")),
    outdated,
    problem,
  );
  const choices = () => JSON.stringify([...new FormData(form)].filter(([name]) => !(name in TITLE)));
  const judgedChoices = choices();

  function markIfOutdated() {
    downloads.disabled = choices() !== judgedChoices;
    outdated.hidden = !(downloads.disabled && downloads.isConnected);
  }

  function onsubmit(event) {
    event.preventDefault();
    const address = withQuery("#/report", Object.fromEntries(new FormData(form)));
    if (address === location.hash) judge();
    else location.hash = address;
  }

  async function attempt(work) {
    problem.textContent = "";
    try {
      await work();
      return true;
    } catch (error) {
      problem.textContent = inWordsOf(form, error.message);
      return false;
    }
  }

  async function judge() {
    if (judging) return;
    judging = true;
    fill(results, h("p.empty", "Judging every cable…"));
    const judged = await attempt(async () => {
      const reply = await fetchSlow(ROUTE, { ...asked, limit: MOST_LISTED, keep: true }, leaving.signal);
      const report = await reply.json();
      const kept = `${ROUTE}/${reply.headers.get("Fabricwatch-Report")}`;
      const buttons = DOWNLOADS.map((download) => downloadButton(kept, download));
      fill(results, summary(report, fill(downloads, buttons)), lists(report));
    });
    if (!judged) fill(results);
    judging = false;
    markIfOutdated();
  }

  // A link could not send the token, so the file is fetched first.
  function downloadButton(kept, [text, format, name]) {
    async function onclick() {
      button.disabled = true;
      await attempt(async () => {
        const reply = await fetchSlow(kept, { title: form.elements.title.value, format }, leaving.signal);
        const href = URL.createObjectURL(await reply.blob());
        h("a", { href, download: name }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60_000);
      });
      button.disabled = false;
    }
    const button = h("button", { type: "button", onclick }, text);
    return button;
  }

  return {
    title: "Report",
    element: h("div", form, results),
    // Once only, and not waited for: a large fabric takes longer to judge than the page takes to refresh.
    refresh() {
      if (!started) judge();
      started = true;
    },
    close: () => leaving.abort(),
  };
}

function summary({ verdict, counts, since, until, criteria_in_words: criteria, advice }, downloads) {
  const totals = Object.entries(counts).map(([name, count]) =>
    badge(count ? RESULTS[name][0] : "unknown", `${count.toLocaleString("en")} ${name}`),
  );
  return h(
    "section.panel",
    h("header", h("h1", RESULTS[verdict][1]), downloads),
    h("div.totals", totals, h("span.muted", `${localTime(since)} to ${localTime(until)}`)),
    h("h3", "To pass"),
    h("p", criteria.join(" ")),
    advice.length > 0 && h("h3", "Advice, which changes no verdict"),
    advice.map(({ summary, action }) => h("p", summary, " ", withCommands(action))),
  );
}

function lists({ counts, repaired, cables }) {
  const groups = [
    ["Failing cables", counts.fail, (cable) => cable.verdict === "fail"],
    ["Too little evidence", counts.unknown, (cable) => cable.verdict === "unknown"],
    ["Passed after a repair", repaired, (cable) => cable.verdict === "pass" && cable.repaired_at],
  ];
  return groups.map(([title, count, belongs]) => {
    const listed = cables.filter(belongs);
    const leftOut = count - listed.length;
    return (
      count > 0 &&
      panel(
        title,
        listed.length > 0 && table(["End", "Far end", "Finding", "Watched"], listed.map(cableRow), "stacked"),
        leftOut > 0 && h("p.muted", `Not shown: ${plural(leftOut, "cable")}. The document lists them all.`),
      )
    );
  });
}

function cableRow(cable) {
  const alert = cable.alert_id && h("a", { href: alertUrl(cable.alert_id) }, "Open the alert");
  return [
    end(cable, ""),
    cable.peer_device ? end(cable, "peer_") : "Not known",
    [h("p", cable.reason, " ", alert), cable.action && h("p", h("strong", withCommands(cable.action)))],
    h("span.nowrap", duration(cable.watched_s)),
  ];
}

function end(cable, prefix) {
  const [device, port, rack, height, label] = ["device", "port", "rack", "height", "label"].map(
    (name) => cable[prefix + name],
  );
  const where = [rack && `rack ${rack}`, height !== null && `U${height}`, label && `label ${label}`];
  return [
    h("a.name", { href: pastUrl(device, port) }, placeName(device, port)),
    h("p.muted.nowrap", where.filter(Boolean).join(", ")),
  ];
}
