// The dialogs that make and edit a silence.

import { kindOptions } from "./alerts.js";
import { Unreachable, getNow, retryHeaders, send } from "./api.js";
import { ask, field, fill, h, inWordsOf, select } from "./dom.js";
import { now, plural, someOf, words } from "./format.js";
import { nameField, rememberName } from "./operator.js";

export const SILENCES = "api/v1/silences";
const PATTERNS = { device: "gpu[001-016], leaf0*", port: "Ethernet1/[1-4]", rack: "r07" };
const UNTIL = "until";
const DURATIONS = { "30m": "30 minutes", "2h": "2 hours", "8h": "8 hours", "1d": "1 day", "7d": "1 week" };
const TYPING_PAUSE_MS = 300;

export function silenceAlert(alert) {
  // While the collector is lost, the page may have only the alert list's copy, which has no choices.
  const choices = alert.silence_choices ?? [{ label: "This incident", matchers: { incident_id: alert.incident_id } }];
  const nameOf = ({ matchers }) => ["port", "device"].find((name) => name in matchers) ?? "incident";
  const byScope = (part) => Object.fromEntries(choices.map((choice) => [nameOf(choice), choice[part]]));
  const contents = [
    h("p.muted", "Holds back notifications. Detection goes on."),
    field("What", select("scope", byScope("label"))),
    commonFields({}),
  ];
  const save = saver({});
  ask("Silence", contents, "Silence", async ({ scope, ...rest }) => {
    const { id } = await save({ ...rest, ...byScope("matchers")[scope] });
    const current = await getNow(`api/v1/alerts/${encodeURIComponent(alert.id)}`).catch(() => null);
    if (scope !== "incident" && current?.state === "firing" && !current.silenced_by.includes(id))
      throw new Error('Saved, but this alert has spread beyond it. Choose "This incident" and press again to replace it.');
  });
}

/** Without `silence`, a new one. */
export function editSilence(site, silence = {}) {
  const inputs = Object.entries(PATTERNS).map(([name, example]) =>
    h("input", { name, value: silence[name], placeholder: `Any, or ${example}`, autocapitalize: "off" }),
  );
  const matches = matchCounter(inputs);
  const isPlanned = Date.parse(silence.starts_at) > now();
  const contents = [
    h("p.muted", silence.incident_id && "It is for one incident. ", "Every field that you fill in must match."),
    field("Device", inputs[0]),
    h(
      "div.pair",
      inputs.slice(1).map((input) => field(words(input.name), input)),
    ),
    matches.element,
    field("Kind", select("kind", kindOptions(site), silence.kind)),
    field("From (local time; now if empty)", timeInput("starts_at", isPlanned && silence.starts_at)),
    commonFields(silence),
  ];
  const save = saver(silence);
  ask(silence.id ? "Edit silence" : "New silence", contents, silence.id ? "Save" : "Silence", async (form, cancelled) => {
    if (!silence.incident_id && ![...Object.keys(PATTERNS), "kind"].some((name) => form[name].trim()))
      throw new Error("Fill in a device, port, rack or kind. A device of * matches everything.");
    await matches.confirm().finally(() => cancelled.throwIfAborted());
    await save({ ...form, incident_id: silence.incident_id ?? "" });
  });
}

/** Says, as they are typed, how many known devices the patterns match. */
function matchCounter(inputs) {
  const element = h("p.matches", { role: "status" });
  const typed = () => Object.fromEntries(inputs.map((input) => [input.name, input.value.trim()]));
  const count = (patterns) => Object.values(patterns).some(Boolean) && getNow("api/v1/matches", patterns);
  let timer, warnedOf;
  async function update() {
    const patterns = typed();
    const shown = await Promise.resolve(count(patterns)).then(drawMatches, (error) =>
      h("span.problem", inWordsOf(inputs[0].form, error.message)),
    );
    if (JSON.stringify(patterns) === JSON.stringify(typed())) fill(element, shown);
  }
  function updateSoon() {
    clearTimeout(timer);
    timer = setTimeout(update, TYPING_PAUSE_MS);
  }
  for (const input of inputs) input.addEventListener("input", updateSoon);
  updateSoon();
  return {
    element,
    /** A device may be silenced before it first reports, so a second try is let through. */
    async confirm() {
      const patterns = typed();
      if (warnedOf === JSON.stringify(patterns) || (await count(patterns)).devices !== 0) return;
      warnedOf = JSON.stringify(patterns);
      throw new Error("Not saved: no known device matches. Correct it, or press again to save it all the same.");
    },
  };
}

function drawMatches(matches) {
  if (!matches) return null;
  const { devices, names, ports } = matches;
  if (!devices) return h("span.problem", "Matches no known device.");
  const count = `${ports === null ? "" : `${plural(ports, "port")} on `}${plural(devices, "known device")}`;
  return ["Matches ", h("strong", count), `: ${someOf(names, devices)}.`];
}

function commonFields(silence) {
  const duration = select("duration", { ...DURATIONS, [UNTIL]: "Until a time that I give" }, silence.id ? UNTIL : "2h");
  const end = timeInput("ends_at", silence.ends_at);
  const until = field("Until (local time)", end);
  function showEnd() {
    until.hidden = end.disabled = duration.value !== UNTIL;
  }
  end.required = true;
  duration.addEventListener("change", showEnd);
  showEnd();
  return [
    h("div.pair", field("For", duration), until),
    field("Comment", h("input", { name: "comment", maxlength: 2000, value: silence.comment })),
    nameField("created_by", silence.created_by),
  ];
}

const timeInput = (name, stamp) => h("input", { name, type: "datetime-local", value: stamp && localMinute(stamp) });

function localMinute(stamp) {
  const time = new Date(stamp);
  return new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
}

function saver(silence) {
  const headers = retryHeaders();
  let wasUnanswered = false;
  function stampOf(name, typed) {
    // A time that was not touched keeps its seconds, and its side of a change of the clocks.
    if (silence[name] && typed === localMinute(silence[name])) return silence[name];
    return typed ? new Date(typed).toISOString() : "";
  }
  return async (form) => {
    if (form.created_by !== silence.created_by) rememberName(form.created_by);
    const fields = {
      ...form,
      starts_at: stampOf("starts_at", form.starts_at),
      ends_at: stampOf("ends_at", form.ends_at),
      duration: form.duration === UNTIL ? "" : form.duration,
    };
    const given = Object.entries(fields).map(([name, value]) => [name, value.trim()]);
    const body = Object.fromEntries(given.filter(([, value]) => value));
    try {
      return await (silence.id
        ? send("PUT", silencePath(silence), { ...body, replaces: silence })
        : send("POST", SILENCES, body, headers));
    } catch (error) {
      if (error instanceof Unreachable) error.message += " Try again: that makes no second silence.";
      wasUnanswered ||= error instanceof Unreachable;
      const outcome = wasUnanswered ? "Your earlier try may have been saved" : "Not saved";
      if (error.status === 409) error.message = `${outcome}: ${error.message}. Cancel, and edit it as it is now.`;
      throw error;
    }
  };
}

export const silencePath = (silence) => `${SILENCES}/${encodeURIComponent(silence.id)}`;
