// Why a job died, from a log that is pasted, chosen or dropped.

import { askWith } from "./api.js";
import { field, fill, h, inWordsOf, panel } from "./dom.js";
import { badge, localTime, placeName, plural } from "./format.js";

const MOST_BYTES = 8 << 20; // of a request's body
const TOO_LARGE = "The page takes up to 8 MiB of logs. Run fabricwatch job --log on larger ones";
const VERDICTS = {
  yes: ["critical", "Yes, it was the network or its settings"],
  no: ["ok", "No, the first failure was not the network's"],
  unknown: ["unknown", "Not known whether it was the network"],
};

export function jobLogPanel() {
  const pasted = h("textarea", { name: "text", rows: 4, spellcheck: "false", placeholder: "Paste it, or drop files here" });
  const chooser = h("input", { type: "file", multiple: true, onchange: () => judgeFiles(chooser.files) });
  const zone = h("input", { name: "time_zone", placeholder: "the collector's" });
  const answer = h("div.log-answer", { "aria-live": "polite" });
  let files = []; // the last that were given, so that they can be judged again in another time zone
  let turn = 0;

  async function judge() {
    const mine = ++turn;
    fill(answer, h("p.empty", "Reading the log…"));
    const drawn = await verdictOn(files, pasted.value, zone.value.trim()).then(drawVerdict, (error) =>
      h("p.panel.problem", { role: "alert" }, `No verdict: ${inWordsOf(form, error.message).replace(/\.$/, "")}.`),
    );
    if (mine === turn) fill(answer, drawn);
  }
  function judgeFiles(given) {
    [files, pasted.value] = [[...given], ""];
    judge();
  }
  function onsubmit(event) {
    event.preventDefault();
    judge();
  }
  function ondrop(event) {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    judgeFiles((chooser.files = event.dataTransfer.files));
  }
  pasted.addEventListener("input", () => ([files, chooser.value] = [[], ""]));
  const form = h(
    "form.log-form",
    { onsubmit, ondrop, ondragover: (event) => event.preventDefault() },
    field("What the job printed", pasted),
    h("div.filters", field("Log files", chooser), field("Time zone", zone), h("button.primary", "Read the log")),
  );
  return [panel("Why did it die?", form), answer];
}

async function verdictOn(files, pasted, zone) {
  const logs = files.length ? [] : [{ name: "the pasted log", text: pasted }];
  let room = MOST_BYTES;
  for (const file of files) {
    const bytes = await contentOf(file, room);
    room -= bytes.length;
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16" : "utf-8";
    logs.push({ name: file.name, text: new TextDecoder(encoding).decode(bytes) });
  }
  const body = { logs, time_zone: zone || null };
  if (new Blob([JSON.stringify(body)]).size > MOST_BYTES) throw new Error(TOO_LARGE);
  return askWith("api/v1/impact/log", body);
}

/** It stops at the limit, since a small gzipped file may hold gigabytes. */
async function contentOf(file, room) {
  const unreadable = () => Promise.reject(new Error(`${file.name} is a folder or is damaged. Try fabricwatch job --log`));
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer().catch(unreadable));
  const isGzipped = first === 0x1f && second === 0x8b;
  const reader = (isGzipped ? file.stream().pipeThrough(new DecompressionStream("gzip")) : file.stream()).getReader();
  const chunks = [];
  for (let next; !(next = await reader.read().catch(unreadable)).done; ) {
    if ((room -= next.value.length) < 0) throw new Error(TOO_LARGE);
    chunks.push(next.value);
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

function drawVerdict({ verdict, reason, action, suspects, notes, read, collector, failed_at: failedAt }) {
  const [tone, words] = VERDICTS[verdict];
  const extent = [plural(read.files, "file"), plural(read.lines, "line"), plural(read.hosts, "host")];
  const seen = collector && `The collector, from ${localTime(collector.since)} to ${localTime(collector.until)}`;
  return [
    h(
      `section.panel.verdict.${tone}`,
      h("h1", words),
      h("p.summary", reason),
      action && h("p", action),
      h("p.muted", [...extent, failedAt && `failed at ${localTime(failedAt)}`].filter(Boolean).join(" · ")),
      [seen && `${seen}: ${collector.reason}`, ...notes].map((note) => note && h("p.muted", note)),
    ),
    suspects.length > 0 && panel("Suspects", h("ul.points", suspects.map(drawSuspect))),
  ];
}

function drawSuspect({ device, port, reason, lines }) {
  const quoted = lines.map(({ file, line, text }) => h("pre.log-line", h("span.muted", `${file}:${line}: `), text));
  return h("li", device && [badge("warning", placeName(device, port)), " "], reason, quoted);
}
