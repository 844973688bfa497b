// A list of devices: the first few in the text, and all of them one click away.

import { fill, h } from "./dom.js";
import { place, plural } from "./format.js";

export const FIRST_NAMED = 6;
const AT_A_TIME = 1000;

/** `findAll` gets the parameters that ask for every name, and resolves to the same list in that reply. */
export function deviceList({ count, devices }, title, findAll) {
  const onclick = () => showAll(title, () => findAll({ limit: 1_000_000 }));
  return h(
    "span.devices",
    links(devices),
    count > devices.length && h("button", { type: "button", onclick }, `All ${count.toLocaleString("en")}`),
  );
}

/** Follows the place of an alert whose fault is on several devices. */
export function otherDevices({ device, faulty, state }) {
  const at = faulty.filter((each) => each.ongoing || state !== "firing").map((each) => each.device);
  const others = new Set(at.filter((name) => name !== device)).size;
  return others > 0 && h("span.others", ` and ${plural(others, "other device")}`);
}

const links = (names) => names.map((name) => [place(name), " "]);

async function showAll(title, findAll) {
  let names = null;
  const filter = h("input", { type: "search", "aria-label": "Part of a name", placeholder: "Part of a name" });
  const [status, list] = [h("p.muted", { role: "status" }, "Loading."), h("div.list")];
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const dialog = h("dialog.all-devices", { "aria-label": title }, h("h2", title), filter, status, list, h("div.buttons", close));
  function draw(most) {
    const sought = filter.value.trim().toLowerCase();
    const found = names.filter((name) => name.toLowerCase().includes(sought));
    const more = h("button", { onclick: () => draw(most + AT_A_TIME) }, "Show more");
    fill(status, sought && `${found.length.toLocaleString("en")} of `, plural(names.length, "device"));
    fill(list, links(found.slice(0, most)), found.length > most && more);
  }
  filter.addEventListener("input", () => names && draw(AT_A_TIME));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  try {
    names = (await findAll())?.devices;
    if (names) draw(AT_A_TIME);
    else fill(status, "This list has changed since the page was drawn. Close it, and look again.");
  } catch (error) {
    fill(status, `No list: ${error.message}`);
  }
}
