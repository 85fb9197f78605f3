// The first view: how the runs went, and what to fix first.

const AXES = ["efficiency", "correctness", "economy"];

async function overviewView(filters) {
  const [data, changes] = await Promise.all([source.overview(filters), source.isLive && standingChanges(filters)]);
  const [{ gate, totals }, scope] = [data, scopeOf(filters)];
  const scoreCard = scores(data.scores, scope);
  return [
    gate ? decision(gate) : el("h1", counted(totals.runs, "run")),
    data.caveat && el("p.muted", data.caveat),
    tiles(data, scope),
    gate && totals.failed > 0 && data.groups.some((group) => group.level === "error") &&
      el("p.muted.small", "A gate also fails a run that ended in an error or had the wrong outcome. ", el("code", "trajeval check"), " does not, so its totals differ."),
    data.trend && trend(data.trend, scope),
    changes,
    card("What to fix first", "Findings by check, agent and tool, the most severe first", findingGroups(data, scope)),
    gate ? el("div.columns", comparison(gate), scoreCard) : scoreCard,
  ];
}

function tiles({ totals, gate }, scope) {
  if (gate?.unfinished && gate.unfinished >= gate.tasks) return null;
  const tile = (status, label, count) =>
    el(
      `a.tile.${count ? status : "none"}`,
      { href: link("runs", { ...scope, status }) },
      el("span.muted", label),
      el("strong", number(count)),
      // The trials that are missing belong in a rate too.
      !gate?.unfinished && el("span.muted", percent(count, totals.runs)),
    );
  return el(
    "div.tiles",
    tile("pass", "Passed", totals.passed),
    tile("fail", "Failed", totals.failed),
    tile("unsafe", "Failed as unsafe", totals.unsafe),
    tile("inconclusive", "Inconclusive", totals.inconclusive),
    totals.crashed > 0 && tile("error", "Ended in an error, of any status", totals.crashed),
  );
}

const whoAndWhat = (group) => [group.agent, group.tool].filter(Boolean).join(" → ");
const exampleChip = (run, filters) => el("a.chip", { href: runLink(run.id, filters) }, run.task ?? shortId(run.id, 8));

function findingGroups({ groups, totals, gate }, scope) {
  const unfinished = gate?.unfinished > 0 && el("p.padded.unfinished", badge("error"), " ", unfinishedNote(gate));
  if (!groups.length) return unfinished || el("p.empty", totals.runs ? "Nothing to fix: no run has a finding." : "There are no runs.");
  const most = largest(groups.map((group) => group.runs));
  // All of a gate's runs are of one version, and from one sitting.
  const hasTimes = !gate && groups.some((group) => group.first);
  const hasReach = !gate && groups.some((group) => group.tenants || group.versions.length);
  const row = (group) => {
    const filters = { ...scope, group: groupKey(group) };
    return el(
      "tr",
      el("td.lead", badge(group.level)),
      el(
        "td.what",
        el("a.name", { href: link("runs", filters), title: group.meaning, "data-item": "" }, group.check),
        " ",
        el("code.muted", whoAndWhat(group)),
        el("div.muted.clamped", { title: group.message }, group.message || group.meaning),
      ),
      el("td", el("strong", number(group.runs)), " ", el("span.muted.small", percent(group.runs, totals.runs)), meter(group.level, group.runs, most)),
      hasTimes && el("td.small.tight", el("div", moment(group.first)), el("div", moment(group.last))),
      hasReach && el("td.small.reach", group.tenants > 0 && el("div", counted(group.tenants, "tenant")), el("div.muted.clamped", { title: group.versions.join(", ") }, listed(group.versions, 3))),
      el("td.examples", el("div.chips", group.examples.slice(0, hasTimes && hasReach ? 2 : 3).map((run) => exampleChip(run, filters)))),
    );
  };
  const columns = ["Level", "Finding", ">Runs", hasTimes && "First, last seen", hasReach && "Tenants, versions", "Examples"].filter(Boolean);
  return [unfinished, gradually(groups, 8, (some) => table("groups", columns, some.map(row)), "group")];
}

function scores(byAxis, scope) {
  const histogram = (axis) => {
    const counts = byAxis[axis];
    const most = Math.max(1, ...counts);
    const columns = counts.map((count, place) =>
      el(
        "a",
        { href: link("runs", { ...scope, score: `${axis} ${place + 1}` }), "aria-label": `${axis} ${place + 1}: ${counted(count, "run")}` },
        el("span.small", count ? number(count) : ""),
        el("span.column", { style: { height: `${count ? Math.max(2, (64 * count) / most) : 0}px` } }),
        el("span.score", place + 1),
      ),
    );
    const total = counts.reduce((sum, count) => sum + count);
    return el("figure", el("figcaption", el("strong", capital(axis)), " ", el("span.muted", counted(total, "run"))), el("div.histogram", columns));
  };
  if (!byAxis.correctness.some(Boolean)) return card("Scores", null, el("p.empty", "No run was judged."));
  return card(
    "Scores",
    source.isLive ? "1 to 5, of the uniform sample" : "1 to 5",
    el("div.padded", el("div.histograms", AXES.map(histogram)), el("p.muted.small", "Efficiency and economy cover only safely completed runs.")),
  );
}
