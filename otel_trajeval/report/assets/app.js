// Routing, keys and the theme.

const main = document.querySelector("main");
const TABS = [
  ["", "Overview", overviewView],
  ["runs", "Runs", listView],
  ["tools", "Tools", toolsView],
  ["graph", "Call graph", graphView],
  ...(source.tabs ?? []),
];
const VIEWS = new Map([...TABS.map(([name, , view]) => [name, view]), ["run", runView], ["conversation", conversationView]]);

const scrolled = new Map();
let shownAddress, navigation;

/** For a filter that changes with no new view. */
function replaceAddress(address) {
  history.replaceState("seen", "", address);
  shownAddress = location.hash;
}

async function navigate() {
  const mine = (navigation = parseAddress(location.hash));
  const { id, filters } = mine;
  const name = VIEWS.has(mine.name) ? mine.name : "";
  const isTab = TABS.some(([tab]) => tab === name);
  const cameFrom = document.getElementById("back")?.dataset.from;
  const scope = source.isLive ? scopeOf(filters) : {};
  const tab = ([path, label]) => el("a", { href: link(path, scope), "aria-current": path === (isTab ? name : "runs") && "page" }, label);
  document.querySelector("nav").replaceChildren(...TABS.map(tab));
  scrolled.set(shownAddress, scrollY);
  main.ariaBusy = true;
  const failed = (error) => {
    if (error instanceof Problem) return [problemNotice(error)];
    throw error;
  };
  const content = await VIEWS.get(name)(filters, id).catch(failed);
  if (mine !== navigation) return;
  const bar = isTab && source.isLive && !content[0].querySelector(".sign-in") && scopeBar(name, filters);
  main.replaceChildren(...[bar, ...content].filter(Boolean));
  main.ariaBusy = false;
  shownAddress = location.hash;
  // A step through the browser's history finds the state that was left here. A link that is followed does not.
  scrollTo(0, history.state ? (scrolled.get(shownAddress) ?? 0) : 0);
  history.replaceState("seen", "");
  const row = name === "runs" && [...main.querySelectorAll("[data-item]")].find((item) => item.dataset.item === cameFrom);
  if (row) row.focus();
  else if (main.querySelector("[data-focus]")) main.querySelector("[data-focus]").focus();
  else if (shownAddress) main.focus({ preventScroll: true });
  main.querySelector("mark")?.scrollIntoView({ block: "center" });
}

async function focusSearch() {
  if (!document.getElementById("search")) {
    history.pushState(null, "", link("runs", source.isLive ? scopeOf(navigation.filters) : {}));
    await navigate();
  }
  document.getElementById("search")?.focus();
}

function move(by) {
  if (document.getElementById("back")) return document.getElementById(by > 0 ? "next" : "previous")?.click();
  const items = [...main.querySelectorAll("[data-item]")];
  items[Math.max(0, items.indexOf(document.activeElement) + by)]?.focus();
}

const leaveField = () => main.focus({ preventScroll: true });
const KEYS = new Map([
  ["/", focusSearch],
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["Escape", () => document.getElementById("back")?.click()],
]);
const FIELD_KEYS = new Map([["Escape", leaveField]]);
const SEARCH_KEYS = new Map([...FIELD_KEYS, ["Enter", () => move(1)], ["ArrowDown", () => move(1)]]);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const keys = event.target.id === "search" ? SEARCH_KEYS : event.target.matches("input, select") ? FIELD_KEYS : KEYS;
  if (!keys.has(event.key)) return;
  event.preventDefault();
  keys.get(event.key)();
});

const themeButton = document.getElementById("theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** Reads the choice, or sets it. A browser may refuse a page its storage. */
function chosenTheme(theme) {
  try {
    return theme ? localStorage.setItem("trajeval.theme", theme) : localStorage.getItem("trajeval.theme");
  } catch {
    return null;
  }
}

function useTheme(theme = chosenTheme() ?? (systemIsDark.matches ? "dark" : "light")) {
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.style.colorScheme = theme;
  themeButton.textContent = `${capital(other)} mode`;
  themeButton.onclick = () => {
    chosenTheme(other);
    useTheme(other);
  };
}
systemIsDark.onchange = () => useTheme();
useTheme();

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
navigate();
