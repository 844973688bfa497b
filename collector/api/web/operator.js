// The name of the person at this browser, which is typed once.

import { field, h } from "./dom.js";

const NAME = "fabricwatch.name";

export const nameField = (name, value) =>
  field("Your name", h("input", { name, maxlength: 128, value: value || localStorage.getItem(NAME) }));

export function rememberName(name) {
  localStorage.setItem(NAME, name);
  return name;
}
