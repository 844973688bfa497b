// The demo's buttons, which inject and repair simulated faults.

import { get, send } from "./api.js";
import { ask, field, fill, h, region, select } from "./dom.js";
import { inWords, words } from "./format.js";

const PATH = "demo/faults";
const FAVOURITES = ["stuck_nic", "dirty_connector", "link_down", "dead_switch", "deadlock"];

export function demoControls(bar) {
  let available = [];
  const problem = h("span.problem", { role: "alert" });
  const change =
    (...request) =>
    () =>
      send(...request).then(
        () => fill(problem),
        (error) => fill(problem, error.message),
      );
  const buttons = region(h("div.buttons"), (faults) => [
    faults
      .filter(({ fault }) => FAVOURITES.includes(fault))
      .map(({ fault, description }) =>
        h("button", { title: description, onclick: change("POST", PATH, { fault }) }, words(fault)),
      ),
    h("button", { onclick: () => chooseFault(available) }, "More…"),
  ]);
  const injected = region(h("div.buttons.injected"), (faults) => [
    faults.map(({ id, fault, location }) =>
      h(
        "button.tag",
        { title: "Repair it", onclick: change("DELETE", `${PATH}/${id}`) },
        `${words(fault)} at ${location} ✕`,
      ),
    ),
    faults.length > 0 && h("button", { onclick: change("DELETE", PATH) }, "Repair all"),
  ]);
  fill(bar, h("strong", "Simulated fabric"), h("span.muted", "Inject"), buttons, problem, injected);
  bar.hidden = false;
  return {
    async refresh() {
      const faults = await get(PATH);
      buttons.show((available = faults.available));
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
