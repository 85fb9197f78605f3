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
const duration = (ms) => (ms < 1 ? "<1 ms" : ms < 999.5 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(ms < 1e4 ? 2 : 1)} s`);
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const listed = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
// A 64-bit trace id is padded with zeros, which tell no run from another.
const shortId = (id, length) => id.replace(/^0{16,31}/, "").slice(0, length);
const dotted = (...parts) => parts.filter(Boolean).flatMap((part, place) => (place ? [" · ", part] : [part]));
const distinct = (values) => [...new Set(values)].filter(Boolean).sort();
const largest = (values) => values.reduce((top, value) => Math.max(top, value), 0);

/** Rounding never makes some into none, or nearly all into all. */
function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  if (share > 0 && share < 0.1) return share < 0.01 ? "<0.01%" : `${share.toFixed(2)}%`;
  return share > 99.9 && share < 100 ? ">99.9%" : `${share.toFixed(1).replace(/\.0$/, "")}%`;
}

const clocks = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
const isoTime = (seconds) => new Date(seconds * 1000).toJSON()?.replace(".000", "");
const clock = (seconds) => (isoTime(seconds) ? clocks.format(seconds * 1000).replace(",", "") : "");
const moment = (seconds) => seconds != null && el("time", { datetime: isoTime(seconds), title: isoTime(seconds) }, clock(seconds));

/** Our own sentences put names between backticks. */
const coded = (text) => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? el("code", part) : part));
const badge = (level, text = level) => el(`span.badge.${level}`, text);
const statusBadge = (run) => (run.unsafe ? badge("critical", "unsafe") : badge(run.status));
const card = (title, aside, ...body) =>
  el("section.card", el("div.card-head", el("h2", title), aside && el("span.muted", aside)), body);
const meter = (tone, part, whole) => el("div.meter", part > 0 && el(`span.${tone}`, { style: { width: `${(100 * part) / whole}%` } }));
const notice = (title, ...body) => el("section.card.notice", el("h1", title), body);

/** A header cell whose name starts with `>` is aligned to the right, as is its column. On a phone, each cell bears its name. */
function table(name, columns, rows) {
  const isNumeric = columns.map((column) => column.startsWith(">"));
  const labels = columns.map((column) => column.replace(/^>/, ""));
  for (const row of rows) {
    [...row.children].forEach((cell, place) => {
      cell.classList.toggle("numeric", isNumeric[place]);
      cell.dataset.label = labels[place];
    });
  }
  const head = labels.map((label, place) => el(isNumeric[place] ? "th.numeric" : "th", { scope: "col" }, label));
  return el(`table.${name}`, el("thead", el("tr", head)), el("tbody", rows));
}

// How many items each list has been opened to, for coming back to it.
const opened = new Map();
const moreButton = (left, noun, click) => left > 0 && el("button.more", { type: "button", click }, `Show more (${counted(left, noun)} left)`);

/** Shows the first `count` items, and a button for the next ones. */
function gradually(items, count, render, noun, name = noun) {
  const [holder, key] = [el("div"), `${name} ${location.hash}`];
  const show = (shown) => {
    const more = () => {
      opened.set(key, shown + 100);
      show(shown + 100);
      holder.querySelectorAll("[data-item]")[shown]?.focus();
    };
    holder.replaceChildren(render(items.slice(0, shown)), moreButton(items.length - shown, noun, more) || "");
  };
  show(opened.get(key) ?? count);
  return holder;
}

const wordsOf = (search) => (search ?? "").toLowerCase().split(/\s+/).filter(Boolean);

/** The text, with the words of a search marked. */
function highlighted(text, words) {
  if (!words.length) return text;
  const pattern = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  const parts = text.split(pattern);
  const MAX_PARTS = 400;
  return [parts.slice(0, MAX_PARTS).map((part, place) => (place % 2 ? el("mark", part) : part)), parts.slice(MAX_PARTS).join("")];
}

/** What a source throws when it has no answer. Its message says what to do. */
class Problem extends Error {
  constructor(title, message, ...remedies) {
    super(message);
    Object.assign(this, { title, remedies });
  }
}

const problemNotice = (problem) => notice(problem.title, el("p", coded(problem.message)), problem.remedies);
