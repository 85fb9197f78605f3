// The list of runs, with its search and filters, and how far the runs that match reach.

const PAGE = 100;
const FAULTS = ["status", "check", "group", "edge", "failing"];
const listKey = (filters) => `run ${queryOf(Object.fromEntries(Object.entries(filters).sort()))}`;
const shownOf = (filters) => opened.get(listKey(filters)) ?? PAGE;

/** `values` may be a promise. A value from the address is offered too, so that no filter is in force unseen. */
function choice(name, any, values, current, change) {
  const menu = el(`select.${current && any ? "chosen" : ""}`, { "aria-label": capital(name), change });
  const offer = (known) => {
    const chosen = menu.options.length ? menu.value : current;
    const options = chosen && !known.includes(chosen) ? [chosen, ...known] : known;
    menu.replaceChildren(any ? el("option", { value: "" }, any) : "", ...options.map((value) => el("option", { value, selected: value === chosen }, value)));
    return options.length > 0 && menu;
  };
  if (Array.isArray(values)) return offer(values);
  offer([]);
  values.then(offer, () => {});
  return menu;
}

async function listView(filters) {
  const [results, summary, count] = [el("div"), el("div.summary"), el("span.muted", { role: "status" })];
  let latest;

  async function refresh() {
    const mine = (latest = { ...filters });
    const found = await source.runs(mine, shownOf(mine));
    if (mine !== latest) return;
    const { rows, matching, of } = found;
    const more = async () => {
      opened.set(listKey(mine), rows.length + PAGE);
      await refresh().catch(showProblem);
      results.querySelectorAll("[data-item]")[rows.length]?.focus();
    };
    count.textContent = matching === of ? counted(of, "run") : `${number(matching)} of ${counted(of, "run")}`;
    // In the worst incident, every run matches.
    const isAboutSome = matching < of || FAULTS.some((name) => mine[name]);
    summary.replaceChildren(...[activeFilters(mine, found.meaning), matching > 0 && isAboutSome && reach(found, mine)].filter(Boolean));
    const hasTimes = rows.some((run) => run.time);
    const columns = ["Status", "Run", "Findings", hasTimes && "Started", ">Calls", ">Tokens", ">Took"].filter(Boolean);
    results.replaceChildren(
      rows.length
        ? table("runs", columns, rows.map((run) => runRow(run, mine, hasTimes)))
        : el("p.empty", "No run matches. ", el("a", { href: link("runs", source.isLive ? scopeOf(mine) : {}) }, "Clear the filters")),
      (!found.isCapped && moreButton(matching - rows.length, "run", more)) || "",
      found.note ? el("p.padded.muted.small.note", found.note, found.canSearchDeeper && [" ", el("a", { href: link("runs", { ...mine, deep: 1 }) }, "Search the older ones too")]) : "",
    );
  }

  let typing;
  const setting = (name, delay) => (event) => {
    filters[name] = event.target.value;
    if (name === "check") delete filters.level;
    event.target.classList.toggle("chosen", Boolean(filters[name]));
    replaceAddress(link("runs", filters));
    clearTimeout(typing);
    typing = setTimeout(() => refresh().catch(showProblem), delay);
  };
  const showProblem = (problem) => results.replaceChildren(problemNotice(problem));
  const filter = (name, any, values) => choice(name, any, values, filters[name], setting(name, 0));

  await refresh();
  // The console's list does not wait for its menus.
  const coming = source.choices(filters);
  const choices = source.isLive ? Object.fromEntries(["check", "agent", "tool"].map((name) => [name, coming.then((all) => all[name])])) : await coming;
  const narrowing = source.isLive ? [] : ["service", "version", "tenant", "slice"];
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
        input: setting("q", source.isLive ? 300 : 0),
        focus: source.prepareSearch,
      }),
      filter("status", "Any status", ["unsafe", "fail", "inconclusive", "pass", "error"]),
      filter("check", "Any finding", choices.check),
      filter("agent", "Any agent", choices.agent),
      filter("tool", "Any tool", choices.tool),
      narrowing.map((name) => filter(name, `Any ${name}`, choices[name].length > 1 ? choices[name] : [])),
      filter("order", "Worst first", source.orders),
    ),
    summary,
    el("section.card", results),
  ];
}

/** The filters that have no menu. */
function activeFilters(filters, meaning) {
  const labels = {
    group: (key) => {
      const [check, level, agent, tool] = namesIn(key);
      return [level, check, whoAndWhat({ agent, tool })].filter(Boolean).join(" ");
    },
    edge: (key) => namesIn(key).slice(1).join(" → "),
    failing: (tool) => `${tool} failed`,
    level: (level) => `level ${level}`,
    task: (task) => `task ${task}`,
    score: (score) => score,
  };
  const chips = Object.entries(labels)
    .filter(([name]) => filters[name])
    .map(([name, label]) => el("a.chip", { href: link("runs", { ...filters, [name]: null }), title: "Remove this filter" }, "✕ ", label(filters[name])));
  return (chips.length > 0 || meaning) && el("div.chips", chips, meaning && el("span.muted", coded(meaning)));
}

function reach({ reach: { first, last, tenants, versions }, matching, of }, filters) {
  const MOST = 5;
  const breakdown = (name, { count, top }) =>
    count > 0 &&
    el(
      "div",
      el("h3", counted(count, name)),
      el(
        "div.bars",
        top.slice(0, MOST).map(([value, runs]) => [
          el("a.clamped", { href: link("runs", { ...filters, [name]: value }), title: value }, value),
          meter("accent", runs, top[0][1]),
          el("span.numeric", number(runs)),
        ]),
      ),
      count > MOST && el("p.muted.small", `and ${number(count - MOST)} more`),
    );
  if (!source.isLive && !tenants.count && !versions.count) return null;
  const facts = [["Share of runs", percent(matching, of)], ["First seen", moment(first)], ["Last seen", moment(last)]].filter(([, value]) => value);
  return el(
    "section.card.reach",
    { "aria-label": "Reach" },
    el("div", el("h3", "Reach"), el("dl", facts.map(([name, value]) => [el("dt.muted", name), el("dd", value)]))),
    breakdown("tenant", tenants),
    breakdown("version", versions),
  );
}

function runRow(run, filters, hasTimes) {
  const levels = new Map();
  for (const { check, level } of run.findings) if (!levels.has(check)) levels.set(check, level);
  return el(
    "tr",
    el("td.lead", statusBadge(run)),
    el(
      "td.what",
      el("a.name.clamped", { href: runLink(run.id, filters), "data-item": run.id }, run.title || run.task || run.id),
      el("div.muted.small.clamped", dotted(run.task, run.slice, [run.service, run.version].filter(Boolean).join(" "), run.tenant, shortId(run.id, 16))),
    ),
    el("td.wide", levels.size > 0 && el("div.chips", [...levels].map(([check, level]) => badge(level, check)))),
    hasTimes && el("td.small.tight", moment(run.time)),
    el("td", number(run.calls)),
    el("td", run.tokens ? number(run.tokens) : null),
    el("td", run.ms ? duration(run.ms) : null),
  );
}
