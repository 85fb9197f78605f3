// The list of runs, with its search and filters.

const distinct = (values) => [...new Set(values)].filter(Boolean).sort();

async function listView(filters) {
  const results = el("div");
  const count = el("span.muted", { role: "status" });
  let latest;

  async function refresh() {
    const mine = (latest = { ...filters });
    const found = await matching(mine);
    if (mine !== latest) return;
    count.textContent = found.length === runs.length ? counted(runs.length, "run") : `${number(found.length)} of ${counted(runs.length, "run")}`;
    const columns = ["Status", "Run", "Findings", ">Tool calls", ">Tokens", ">Time"];
    const rows = (some) => table("runs", columns, some.map((run) => runRow(run, mine)));
    results.replaceChildren(
      found.length ? gradually(found, 100, rows, "run") : el("p.empty", "No run matches. ", el("a", { href: link("runs") }, "Clear the filters")),
    );
  }

  const setting = (name) => (event) => {
    filters[name] = event.target.value;
    history.replaceState(null, "", link("runs", filters));
    for (const chip of chips) chip.href = without(chip.dataset.filter);
    refresh();
  };
  const without = (name) => link("runs", { ...filters, [name]: null });
  const choice = (name, any, values) =>
    values.length > 0 &&
    el(
      "select",
      { "aria-label": capital(name), change: setting(name) },
      el("option", { value: "" }, any),
      values.map((value) => el("option", { value, selected: value === filters[name] }, value)),
    );
  const several = (values) => (values.length > 1 ? values : []);

  const group = groups[filters.group];
  const edge = edges[filters.edge];
  const chips = Object.entries({
    group: group && `${group.check} ${whoAndWhat(group)}`,
    edge: edge && `${edge.caller} → ${edge.callee}`,
    task: filters.task && `task ${filters.task}`,
    score: filters.score,
  })
    .filter(([, label]) => label)
    .map(([name, label]) => el("a.chip", { href: without(name), "data-filter": name, title: "Remove this filter" }, "✕ ", label));

  await refresh();
  return [
    el("h1", "Runs ", count),
    el(
      "div.filters",
      { role: "search" },
      el("input", {
        type: "search",
        id: "search",
        "aria-label": "Search",
        placeholder: "Search ids, messages, arguments, results",
        value: filters.q,
        input: setting("q"),
        focus: readyToSearch,
      }),
      choice("status", "Any status", ["unsafe", "fail", "inconclusive", "pass"]),
      choice("check", "Any finding", distinct(groups.map((one) => one.check))),
      choice("agent", "Any agent", distinct(edges.flatMap((one) => [one.caller, one.kind === "handoff" && one.callee]))),
      choice("tool", "Any tool", distinct(edges.map((one) => one.kind === "tool_call" && one.callee))),
      choice("service", "Any service", several(distinct(runs.map((run) => run.service)))),
      choice("slice", "Any slice", several(distinct(runs.map((run) => run.slice)))),
      choice("order", "Worst first", [...ORDERS.keys()]),
    ),
    chips.length > 0 && el("div.chips", chips, group?.meaning && el("span.muted", group.meaning)),
    el("section.card", results),
  ];
}

function runRow(run, filters) {
  const levels = new Map();
  for (const group of run.groups) if (!levels.has(group.check)) levels.set(group.check, group.level);
  return el(
    "tr",
    el("td", statusBadge(run)),
    el(
      "td.what",
      el("a.name.clamped", { href: link(`run/${run.index}`, filters), "data-item": run.index }, run.query || run.task || run.id),
      el("div.muted.small.clamped", [run.task, run.slice, run.service, run.id.slice(0, 16)].filter(Boolean).join(" · ")),
    ),
    el("td", el("div.chips", [...levels].map(([check, level]) => badge(level, check)))),
    el("td", number(run.calls)),
    el("td", run.tokens ? number(run.tokens) : ""),
    el("td", run.ms ? duration(run.ms) : ""),
  );
}
