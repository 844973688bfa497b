// The forms that record a repair, and take a record back.

import { retryHeaders, send } from "./api.js";
import { ask, field, h, select } from "./dom.js";
import { placeName } from "./format.js";
import { nameField, rememberName } from "./operator.js";

export const REPAIRS = "api/v1/repairs";
export const ACTIONS = {
  cleaned: "Cleaned the connectors",
  reseated: "Reseated",
  replaced_module: "Replaced the module",
  replaced_cable: "Replaced the cable",
  other: "Other work",
};

/** `ends` are pairs of a device and a port to choose from. Without any, the place is typed. */
export function recordRepair(ends = []) {
  const choices = ends.map((end) => placeName(...end));
  const typed = (name) => h("input", { name, required: true, maxlength: 128 });
  const action = select("action", { "": "Choose", ...ACTIONS });
  action.required = true;
  const contents = [
    h("p.muted", "Record it once the work is done. The link then has to run clean before it is verified."),
    field("What was done", action),
    ends.length
      ? field("At which end", select("end", choices))
      : h("div.pair", field("Device", typed("device")), field("Port", typed("port"))),
    h("div.pair", nameField("by"), field("Ticket", h("input", { name: "ticket", maxlength: 128 }))),
    field("Note", h("input", { name: "note", maxlength: 2000 })),
  ];
  const headers = retryHeaders();
  let firstSent;
  ask("Record a repair", contents, "Record", async ({ end, ...body }) => {
    rememberName(body.by);
    const [device, port] = ends[end] ?? [body.device, body.port];
    const sent = { ...body, device, port };
    const saved = await send("POST", REPAIRS, sent, headers).catch((error) => {
      if (!error.status || error.status >= 500) firstSent ??= sent;
      throw error;
    });
    // A retry is answered with the record of the first try, whatever was corrected in between.
    const isCorrected = (name) => firstSent && firstSent[name] !== sent[name];
    const isKept = (name) => String(saved[name]).toLowerCase() === firstSent[name].trim().toLowerCase();
    if (Object.keys(sent).some((name) => isCorrected(name) && sent[name].trim() !== saved[name] && isKept(name)))
      throw new Error("Your first try was saved, without your later changes. To correct it, withdraw that record.");
  });
}

export function withdrawRepair({ id }) {
  const warning = h("p", "For a record that was made by mistake. The advice goes back to what it was before.");
  ask("Withdraw this record?", warning, "Withdraw", () => send("DELETE", `${REPAIRS}/${encodeURIComponent(id)}`));
}
