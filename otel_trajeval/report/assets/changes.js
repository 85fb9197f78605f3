// What changed: what the service noticed, and one version beside another.

const AMOUNTS = ["length", "tokens", "cost"];

async function changesView(filters) {
  const settled = (problem) => (problem instanceof Problem ? { problem } : Promise.reject(problem));
  const [{ notices, isWatching }, compared] = await Promise.all([source.noticed(filters), source.comparison(filters).catch(settled)]);
  if (compared.problem && !notices.length) throw compared.problem;
  const scope = scopeOf(filters);
  const noticed = (one) => {
    const state = one.stands ? badge("warn", "stands") : one.reverted ? badge("pass", "reverted") : badge("plain", "now usual");
    const versions = one.previous ? `${one.previous} → ${one.version}` : one.version;
    return changeItem(one.change, scope, state, dotted(one.service, one.environment, versions, ["noticed ", moment(one.noticed)]));
  };
  const none = isWatching ? "The service noticed no change in this period." : "The service is not looking for changes, since changes.enabled is false.";
  return [
    el("h1", "What changed"),
    card("Noticed by the service", filters.tenant ? "In the runs of all tenants" : "The latest first", notices.length ? gradually(notices, 5, (some) => el("div", some.map(noticed)), "change") : el("p.empty", none)),
    compared.problem ? problemNotice(compared.problem) : comparedCard(compared, filters),
  ];
}

/** For the overview, where a change that no policy names would otherwise hide behind "Nothing to fix". */
async function standingChanges(filters) {
  const { notices } = await source.noticed(filters).catch(() => ({ notices: [] })); // the Changes view says what is wrong
  const standing = notices.filter((one) => one.stands);
  const line = (one) => el("p.padded", badge("warn", "changed"), " ", dotted(one.service, coded(one.change.message)));
  const all = el("a", { href: link("changes", scopeOf(filters)) }, `Open ${counted(standing.length, "change")}`);
  return standing.length > 0 && card("What changed", all, standing.slice(0, 3).map(line));
}

function comparedCard({ service, versions, periods, comparison: { changes, before, after, too_few: tooFew } }, filters) {
  const isOfVersions = before.label !== after.label;
  const [scope, names] = [scopeOf(filters), isOfVersions ? [before.label ?? "no version", after.label ?? "no version"] : ["Earlier", "Later"]];
  const pick = ({ target }) => (location.hash = link("changes", { ...filters, service, version: after.label, before: target.value }));
  const side = (one, place) => [
    el("span.clamped", names[place]),
    el("span.muted.small", counted(one.sampled, "run"), ", ", moment(periods[place].since), " to ", moment(periods[place].until)),
  ];
  return card(
    [service, isOfVersions ? `${names[1]} beside ${names[0]}` : "later runs beside earlier ones"].filter(Boolean).join(": "),
    versions.length > 1 ? el("label", "Compare with ", choice("version to compare with", null, versions, before.label, pick)) : "The latest runs of each",
    changes.length > 0 && el("div", changes.map((change) => changeItem(change, scope))),
    !changes.length && el("p.empty", tooFew ? `${capital(tooFew)}`.replace(/\.?$/, ".") : "No difference is larger than chance would give.", " ", el("code", "trajeval compare"), " reads more runs, and can find smaller changes."),
    el("div.change", el("h3", "Common paths of all these runs"), pathsBeside(before.paths, after.paths, scope, [before, after].map(side))),
  );
}

function changeItem(change, scope, state, facts) {
  const amount = (value) => (AMOUNTS.includes(change.kind) ? Number(value.toPrecision(3)).toLocaleString("en", { maximumSignificantDigits: 3 }) : percent(value, 1));
  const examples = (ids) => ids.map((id) => exampleChip({ id }, scope));
  return el(
    "article.change",
    el("div.change-head", state, badge("accent", change.kind.replace("_", " ")), el("strong", amount(change.before), " → ", amount(change.after)), facts && el("span.muted.small", facts)),
    el("p", coded(change.message)),
    change.related.length > 0 && el("ul.notes", change.related.map((text) => el("li", coded(text)))),
    (change.paths_before.length > 0 || change.paths_after.length > 0) && pathsBeside(change.paths_before.slice(0, 3), change.paths_after.slice(0, 3), scope, ["Runs that show the old behaviour", "Runs that show the new"], [...change.tools, ...change.agents]),
    change.examples.length > 0 && el("div.chips", el("span.muted.small", "Examples of the new behaviour"), examples(change.examples)),
  );
}

/** A step is marked if it is one of `named`, and no path on the other side has it. */
function pathsBeside(before, after, scope, titles, named = []) {
  const list = (paths, others, tone, title) => {
    const known = new Set(others.flatMap((path) => path.steps));
    const step = (name) => el(`code.step.${known.size && !known.has(name) && named.some((one) => name.includes(one)) ? tone : ""}`, name);
    const line = ({ steps, share, example }) =>
      el("a.path", { href: runLink(example, scope), title: "Open an example" }, el("span.numeric", percent(share, 1)), el("span", steps.length ? steps.map(step) : el("span.muted", "no calls")));
    return el("div", el("h4", title), paths.length ? paths.map(line) : el("p.muted", "No runs"));
  };
  return el("div.paths", list(before, after, "missing", titles[0]), list(after, before, "extra", titles[1]));
}
