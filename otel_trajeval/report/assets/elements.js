// Every element is built here, and text only ever becomes a text node.

const UNPRINTABLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const printable = (text) =>
  String(text).replace(UNPRINTABLE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);

function fill(element, classes, attributes, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child instanceof Node ? child : printable(child));
  }
  return element;
}

/** `el("a.chip.fail", {href}, ...children)`; the attributes are optional. */
function builder(create) {
  return (selector, ...children) => {
    const [tag, ...classes] = selector.split(".").filter(Boolean);
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    return fill(create(tag), classes, attributes, children);
  };
}
const el = builder((tag) => document.createElement(tag));
const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

const numbers = new Intl.NumberFormat("en");
const number = (value) => numbers.format(value);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1).replace(/\.0$/, "")}%`;
const duration = (ms) => (ms < 1 ? "<1 ms" : ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(ms < 1e4 ? 2 : 1)} s`);
const capital = (text) => text[0].toUpperCase() + text.slice(1);

const badge = (level, text = level) => el(`span.badge.${level}`, text);
const statusBadge = (run) => (run.unsafe ? badge("critical", "unsafe") : badge(run.status));
const card = (title, aside, ...body) =>
  el("section.card", el("div.card-head", el("h2", title), aside && el("span.muted", aside)), body);

/** A header cell whose name starts with `>` is aligned to the right, as is its column. */
function table(name, columns, rows) {
  const isNumeric = columns.map((column) => column.startsWith(">"));
  for (const row of rows) [...row.children].forEach((cell, place) => cell.classList.toggle("numeric", isNumeric[place]));
  const head = columns.map((column, place) =>
    el(isNumeric[place] ? "th.numeric" : "th", { scope: "col" }, column.replace(/^>/, "")),
  );
  return el("div.scroll", el(`table.${name}`, el("thead", el("tr", head)), el("tbody", rows)));
}

/** Shows the first `count` items, and a button for the next ones. */
function gradually(items, count, render, noun) {
  const holder = el("div");
  const show = (shown) => {
    const left = items.length - shown;
    const more = () => {
      show(shown + Math.max(count, 100));
      holder.querySelectorAll("[data-item]")[shown]?.focus();
    };
    holder.replaceChildren(render(items.slice(0, shown)));
    if (left > 0) holder.append(el("button.more", { type: "button", click: more }, `Show more (${counted(left, noun)} left)`));
  };
  show(count);
  return holder;
}
