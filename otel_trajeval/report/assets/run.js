// One run: what it was asked, what it did, what the judge said, and how it differs from its golden.

async function runView(filters, id) {
  const run = await source.run(id);
  const words = wordsOf(filters.q);
  const outcomes = { error: "ended in an error", paused: "paused" };
  const facts = dotted(
    moment(run.time),
    [run.service, run.version].filter(Boolean).join(" "),
    run.tenant && `tenant ${run.tenant}`,
    run.slice && `slice ${run.slice}`,
    counted(run.calls, "tool call"),
    run.tokens && counted(run.tokens, "token"),
    run.ms && duration(run.ms),
    run.cost && `cost ${run.cost}`,
    outcomes[run.outcome],
    run.success != null && (run.success ? "outcome right" : "outcome wrong"),
    run.gaps.length > 0 && `not recorded: ${run.gaps.join(", ")}`,
    run.conversation && el("a", { href: conversationLink(run) }, "Whole conversation"),
  );
  return [
    pager(run, filters),
    el("h1", statusBadge(run), " ", run.task ?? "Run", " ", el("code.muted", run.trace)),
    el("p.muted.facts", facts),
    run.findings.length > 0 && el("div.findings", run.findings.map((finding) => findingWithLinks(run, finding, filters))),
    ...run.exempted.map(({ check, findings, until, reason }) => el("p.muted.exempted", `An exemption hid ${counted(findings, "finding")} of ${check}, until ${until}${reason && `: ${reason}`}`)),
    card(
      "Timeline",
      counted(run.steps.length, "step"),
      run.withheld && el("p.padded.muted.withheld", run.withheld),
      run.steps.length > 0 && lanes(run),
      earlierTurns(run.turns, words),
      said("User", run.query, words),
      stepList(run, words),
      said("Answer", run.answer, words),
    ),
    el(run.golden ? "div.columns" : "div", run.golden && goldenDiff(run), judgement(run)),
    source.isLive && regressionCase(run),
  ];
}

/** The run does not wait for the list that it is in. */
function pager(run, filters) {
  const holder = el("div.pager", el("a", { id: "back", href: link("runs", filters), "data-from": run.id }, "← Runs"));
  const shown = shownOf(filters);
  source.runs(filters, shown + 1).then(({ rows, matching }) => {
    const place = rows.findIndex((one) => one.id === run.id);
    if (place < 0) return;
    if (place === shown - 1) opened.set(listKey(filters), shown + PAGE);
    const neighbour = (id, label, other) => (other ? el("a.button", { id, href: runLink(other.id, filters) }, label) : "");
    holder.append(el("span.source", `${number(place + 1)} of ${number(matching)}`), neighbour("previous", "Previous", rows[place - 1]), neighbour("next", "Next", rows[place + 1]));
  }, () => {});
  return holder;
}

const stepButton = (step) => step != null && el("button", { type: "button", click: () => revealStep(step) }, `Step ${step}`);

function findingWithLinks(run, finding, filters) {
  // A link by trace id names no period, and the usual one may not reach back to the run.
  const days = Math.ceil((Date.now() / 1000 - run.time) / 86400);
  const period = filters.period ?? (source.isLive && !filters.since && days > 1 ? `${days <= 7 ? 7 : Math.max(days, 30)}d` : null);
  const alike = el("a.button", { href: link("runs", { ...scopeOf(filters), period, group: groupKey(finding) }) }, "Runs like it");
  const line = findingLine(finding, el("div.actions", finding.step < run.steps.length && stepButton(finding.step), alike));
  if (source.isLive) line.append(findingActions(run, finding));
  return line;
}

function judgement(run) {
  const score = (axis) =>
    el(
      "div.rating",
      el("span", capital(axis)),
      el("span.pips", [1, 2, 3, 4, 5].map((pip) => el(pip <= run.scores[axis] ? "span.on" : "span"))),
      el("strong", run.scores[axis]),
    );
  const tones = { yes: "pass", no: "fail" };
  const answer = ({ question, label, why }) => el("div.answer", el("h3", capital(question), " ", badge(tones[label] ?? "unknown", label)), el("p", why));
  const parts = [
    run.scores?.correctness && AXES.map(score),
    run.rationale && el("p.rationale", run.rationale),
    run.issues.length > 0 && el("div.issues", run.issues.map((issue) => issueLine(issue, stepButton(issue.step)))),
    run.answers.length > 0 && run.answers.map(answer),
  ].filter(Boolean);
  if (!parts.length) return card("Judge", null, el("p.empty", run.unsafe ? "Not scored, because the run is unsafe." : "This run was not judged."));
  return card("Judge", run.judge, el("div.padded.judgement", parts, run.note && el("p.muted.small", run.note)));
}

function goldenDiff({ golden, steps }) {
  const signs = { same: "=", changed: "≠", extra: "+", missing: "−" };
  const cell = (step, index) => el("td.wide", step && [el("div.muted.small", dotted(index != null && `step ${index}`, step.actor)), el("code", step.line)]);
  const rows = golden.rows.map(([kind, step, expected, note]) =>
    el(`tr.${kind}`, el("td.sign.lead", signs[kind], " ", note || kind), cell(golden.steps[expected]), cell(steps[step], step)),
  );
  return card(
    `Beside golden ${golden.label}`,
    golden.match ? `expects: ${golden.match}` : "for reference only",
    rows.length ? table("diff", ["Difference", "Golden", "This run"], rows) : el("p.empty", "Neither calls a tool."),
  );
}
