// The demo's buttons, which inject and repair simulated faults.

import { get, send } from "./api.js";
import { ask, field, fill, h, region, select } from "./dom.js";
import { inWords, words } from "./format.js";

const PATH = "demo/faults";
const FAVOURITES = ["stuck_nic", "dirty_connector", "link_down", "dead_switch", "deadlock"];

export function demoControls(bar) {
  const problem = h("span.problem", { role: "alert" });
  function button(selector, title, text, ...request) {
    const onclick = () => send(...request).then(() => fill(problem), (error) => fill(problem, error.message));
    return h(selector, { title, onclick }, text);
  }
  const inject = ({ fault, description }) => button("button", description, words(fault), "POST", PATH, { fault });
  const repair = ({ id, fault, location }) =>
    button("button.tag", "Repair it", `${words(fault)} at ${location} ✕`, "DELETE", `${PATH}/${id}`);
  const buttons = region(h("div.buttons"), (available) => [
    available.filter(({ fault }) => FAVOURITES.includes(fault)).map(inject),
    h("button", { onclick: () => chooseFault(available) }, "More…"),
  ]);
  const injected = region(h("div.buttons.injected"), (active) => [
    active.map(repair),
    active.length > 0 && button("button", null, "Repair all", "DELETE", PATH),
  ]);
  fill(bar, h("strong", "Simulated fabric"), h("span.muted", "Inject"), buttons, problem, injected);
  bar.hidden = false;
  return {
    async refresh() {
      const faults = await get(PATH);
      buttons.show(faults.available);
      injected.show(faults.active);
    },
    close() {
      fill(bar).hidden = true;
    },
  };
}

function chooseFault(available) {
  const choice = select("fault", inWords(available.map(({ fault }) => fault)));
  const about = h("p.muted");
  function describe() {
    const { description, alerts } = available[choice.selectedIndex];
    about.textContent = `${description} Expect ${alerts.length ? alerts.join(" or ") : "no alert"}; some take minutes.`;
  }
  choice.addEventListener("change", describe);
  describe();
  const places = ["device", "port"].map((name) => field(words(name), h("input", { name, placeholder: "Any" })));
  ask("Inject a fault", [field("Fault", choice), about, h("div.pair", places)], "Inject", ({ fault, device, port }) =>
    send("POST", PATH, { fault, device: device.trim() || null, port: port.trim() || null }),
  );
}
