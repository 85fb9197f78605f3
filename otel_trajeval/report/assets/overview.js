// The first view: the decision, and what to fix first.

const HEADLINES = { pass: "Gate passed", fail: "Gate failed", inconclusive: "Gate inconclusive" };

function overviewView() {
  const { gate } = report;
  return [
    gate ? decision(gate) : el("h1", counted(runs.length, "run")),
    report.caveat && el("p.muted", report.caveat),
    tiles(),
    card("What to fix first", "Findings by check, agent and tool; the gravest first", findingGroups()),
    gate ? el("div.columns", comparison(gate), scores()) : scores(),
    gate && flips(gate),
  ];
}

function decision(gate) {
  const reasons = gate.reasons.map((reason) => {
    const run = reason.trace_id && runs.find((one) => one.id === reason.trace_id);
    return el(
      "li",
      badge(reason.title === "unsafe" ? "critical" : reason.status, reason.title),
      el("div", reason.text, run && [" ", el("a", { href: link(`run/${run.index}`) }, "Open the run")], reason.output && el("pre", reason.output)),
    );
  });
  return el(
    `section.decision.${gate.status}`,
    el("h1", HEADLINES[gate.status], " ", el("span.muted", gate.headline)),
    reasons.length > 0 && el("ul.reasons", reasons),
    el("p.muted.small", gate.versions),
  );
}

function tiles() {
  const tile = (status, label) => {
    const count = runs.filter(TESTS.get("status")(status)).length;
    return el(
      `a.tile.${count ? status : "none"}`,
      { href: link("runs", { status }) },
      el("span.muted", label),
      el("strong", number(count)),
      el("span.muted", percent(count, runs.length)),
    );
  };
  return el("div.tiles", tile("pass", "Passed"), tile("fail", "Failed"), tile("unsafe", "Failed as unsafe"), tile("inconclusive", "Inconclusive"));
}

const whoAndWhat = (group) => [group.agent, group.tool].filter(Boolean).join(" → ");

function findingGroups() {
  if (!groups.length) return el("p.empty", runs.length ? "Nothing to fix: no run has a finding." : "There are no runs.");
  const most = groups.reduce((top, group) => Math.max(top, group.runs.length), 0);
  const row = (group, place) =>
    el(
      "tr",
      el("td", badge(group.level)),
      el(
        "td.what",
        el("a.name", { href: link("runs", { group: place }), title: group.meaning, "data-item": "" }, group.check),
        " ",
        el("code.muted", whoAndWhat(group)),
        el("div.muted.clamped", group.message),
      ),
      el(
        "td",
        el("strong", number(group.runs.length)),
        el("div.meter", el(`span.${group.level}`, { style: { width: `${(100 * group.runs.length) / most}%` } })),
      ),
      el("td.examples", examples(group).map((run) => el("a.chip", { href: link(`run/${run.index}`, { group: place }) }, run.task ?? run.id.slice(0, 8)))),
    );
  return gradually(groups, 8, (some) => table("groups", ["Level", "Finding", ">Runs", "Examples"], some.map(row)), "group");
}

/** Of different tasks, as three trials of one say little more than one. */
function examples(group) {
  const chosen = new Map();
  for (const index of group.runs) {
    const key = runs[index].task ?? index;
    if (!chosen.has(key)) chosen.set(key, runs[index]);
    if (chosen.size === 3) break;
  }
  return [...chosen.values()];
}

function comparison(gate) {
  const marks = { fail: "✗", pass: "✓" };
  const rows = gate.lines.map(({ status, cells: [label, ...cells] }) =>
    el(
      `tr.${status}`,
      el("td", el("span.mark", status ? { role: "img", "aria-label": `threshold: ${status}` } : {}, marks[status]), label),
      cells.map((cell) => el("td", cell)),
    ),
  );
  return card(
    gate.columns.includes("before") ? "Before and after" : "Measurements",
    null,
    table("comparison", ["Measure", ...gate.columns.slice(1).map((name) => `>${name === "p" ? name : capital(name)}`)], rows),
    el(
      "div.padded",
      el("p.muted.small", gate.footnote),
      gate.changes.length > 0 && [el("h3", "What changed"), el("ul.notes", gate.changes.map((change) => el("li", change)))],
      gate.notices.length > 0 && [el("h3", "Notes"), el("ul.notes", gate.notices.map((notice) => el("li", notice)))],
    ),
  );
}

function flips({ broke, fixed }) {
  const list = (title, labels, offset) =>
    labels.length > 0 && [
      el("h3", `${title} (${number(labels.length)})`),
      gradually(
        labels,
        8,
        (some) => el("div.chips", some.map((label, place) => el("a.chip", { href: link("runs", { task: report.flipped[offset + place] }), "data-item": "" }, label))),
        "task",
      ),
    ];
  if (!broke.length && !fixed.length) return null;
  return card("Tasks that flipped", "Good in every trial, or no longer", el("div.padded", list("Broke", broke, 0), list("Fixed", fixed, broke.length)));
}

function scores() {
  const histogram = (axis) => {
    const counts = [1, 2, 3, 4, 5].map((score) => runs.filter((run) => scoreOf(run, axis) === score).length);
    const most = Math.max(1, ...counts);
    const columns = counts.map((count, place) =>
      el(
        "a",
        { href: link("runs", { score: `${axis} ${place + 1}` }), "aria-label": `${axis} ${place + 1}: ${counted(count, "run")}` },
        el("span.small", count ? number(count) : ""),
        el("span.column", { style: { height: `${count ? Math.max(2, (64 * count) / most) : 0}px` } }),
        el("span.score", place + 1),
      ),
    );
    const total = counts.reduce((sum, count) => sum + count);
    return el("figure", el("figcaption", el("strong", capital(axis)), " ", el("span.muted", counted(total, "run"))), el("div.histogram", columns));
  };
  if (!runs.some((run) => run.scores.correctness)) return card("Scores", null, el("p.empty", "No run was judged."));
  return card(
    "Scores",
    "1 to 5",
    el("div.padded", el("div.histograms", AXES.map(histogram)), el("p.muted.small", "Efficiency and economy are of safely completed runs only.")),
  );
}
