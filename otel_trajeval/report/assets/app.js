// Routing, keys and the theme. A view's whole state is in the address, so it can be shared and gone back to.

const main = document.querySelector("main");
const VIEWS = new Map([["runs", listView], ["run", runView], ["graph", graphView]]);

async function navigate() {
  const address = location.hash;
  const [, name = "", index, query] = address.match(/^#\/(\w*)(?:\/(\d+))?(?:\?(.*))?$/) ?? [];
  const cameFrom = document.getElementById("back")?.dataset.from;
  const content = await (VIEWS.get(name) ?? overviewView)(Object.fromEntries(new URLSearchParams(query)), index);
  if (address !== location.hash) return;
  main.replaceChildren(...content.filter(Boolean));
  const tab = name === "run" ? "runs" : VIEWS.has(name) ? name : "overview";
  for (const one of document.querySelectorAll("nav a")) one.ariaCurrent = one.dataset.view === tab ? "page" : null;
  scrollTo(0, 0);
  const row = name === "runs" && cameFrom && main.querySelector(`[data-item="${cameFrom}"]`);
  if (row) row.focus();
  else if (address) main.focus({ preventScroll: true });
}

async function focusSearch() {
  if (!document.getElementById("search")) {
    history.pushState(null, "", link("runs"));
    await navigate();
  }
  document.getElementById("search")?.focus();
}

function move(by) {
  if (document.getElementById("back")) return document.getElementById(by > 0 ? "next" : "previous")?.click();
  const items = [...main.querySelectorAll("[data-item]")];
  items[Math.max(0, items.indexOf(document.activeElement) + by)]?.focus();
}

const KEYS = new Map([
  ["/", focusSearch],
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["Escape", () => document.getElementById("back")?.click()],
]);

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.matches("select")) return;
  const action = event.target.matches("input") ? ["Enter", "ArrowDown"].includes(event.key) && (() => move(1)) : KEYS.get(event.key);
  if (!action) return;
  event.preventDefault();
  action();
});

const themeButton = document.getElementById("theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
function useTheme(isDark) {
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  themeButton.textContent = isDark ? "Light mode" : "Dark mode";
  themeButton.onclick = () => useTheme(!isDark);
}
systemIsDark.onchange = () => useTheme(systemIsDark.matches);
useTheme(systemIsDark.matches);

addEventListener("hashchange", navigate);
navigate();
