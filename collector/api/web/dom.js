// Every element is built here. Strings become text nodes, so a name from the fabric can never turn into markup.

/** h("a.button.primary", {href, onclick}, children...). Null and false leave out an attribute or a child. */
export const h = (selector, ...rest) => build("http://www.w3.org/1999/xhtml", selector, rest);
export const svg = (selector, ...rest) => build("http://www.w3.org/2000/svg", selector, rest);

function build(namespace, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes.filter(Boolean));
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

const present = (value) => value !== null && value !== undefined && value !== false;

/** A part of the page that is redrawn only when its data changes, so that a refresh keeps focus and selection. */
export function region(element, draw) {
  let drawn;
  element.show = (...data) => {
    const signature = JSON.stringify(data);
    if (signature === drawn) return false;
    drawn = signature;
    const focused = [...element.querySelectorAll("a, button")].indexOf(document.activeElement);
    fill(element, draw(...data));
    element.querySelectorAll("a, button")[focused]?.focus({ preventScroll: true });
    return true;
  };
  return element;
}

export function panel(title, ...children) {
  return h("section.panel", h("h2", title), children);
}

/** With `layout` "stacked", each row becomes a card on a phone. */
export function table(headings, rows, layout = "") {
  const names = headings.map((heading) => h("th", heading));
  const cell = (contents, column) => h("td", { "data-heading": layout ? headings[column] : null }, contents);
  const body = rows.map((row) => h("tr", row.map(cell)));
  return h("div.scroll", h(`table.${layout}`, h("thead", h("tr", names)), h("tbody", body)));
}

/** Pairs of a term and its value; those with no value are left out. */
export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.filter(([, value]) => present(value)).map(([term, value]) => [h("dt", term), h("dd", value)]),
  );
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}

/** `labels` are those of the options, by their values. */
export function select(name, labels, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", { name }, Object.entries(labels).map(option));
}

/** The API begins a complaint with the name of a field, or names a period or limit. This puts in the form's labels. */
export function inWordsOf(form, message) {
  return message.replace(/(?<=^|; )\w+(?=: )|\b(?:since|until|m(?:in|ax)_\w+)\b/g, (name) => {
    const label = form.elements.namedItem(name)?.closest?.(".field")?.firstChild.textContent;
    return label?.replace(/ \(.*/, "") ?? name;
  });
}

/**
 * The form stays open, with the reason, if `submit` fails. Resolves to whether it was submitted.
 * `submit` gets the fields, and a signal of Cancel. What it has sent cannot be called back,
 * so the dialog stays and says so.
 */
export function ask(title, contents, verb, submit) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h("button.primary", verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  let saving = null;
  let isDone = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (saving || isDone) return;
    const { signal } = (saving = new AbortController());
    confirm.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)), signal);
      isDone = true;
      if (signal.aborted || !dialog.open) sayItWasSaved();
      else dialog.close();
    } catch (error) {
      if (error === signal.reason) dialog.close();
      else problem.textContent = inWordsOf(form, error.message);
    }
    saving = null;
    confirm.disabled = false;
    if (dialog.open && document.activeElement === document.body) confirm.focus();
  }
  function sayItWasSaved() {
    fill(problem, "Too late to cancel: this was saved, and is in effect.");
    fill(form, h("h2", title), problem, h("div.buttons", fill(cancel, "Close")));
    if (!dialog.open) dialog.showModal();
    cancel.focus();
  }
  const oninput = () => fill(problem);
  const form = h("form", { onsubmit, oninput }, h("h2", title), contents, problem, h("div.buttons", cancel, confirm));
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    // Cancel, Escape and leaving the page all end here, and only this event cannot be skipped.
    dialog.addEventListener("close", () => {
      if (dialog.open) return;
      if (saving) {
        saving.abort();
        fill(problem, "Not cancelled yet: waiting to hear whether this was saved.");
        return dialog.showModal();
      }
      dialog.remove();
      resolve(isDone);
    }),
  );
}
