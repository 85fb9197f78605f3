// One run: what it was asked, what it did, what the judge said, and how it differs from its golden.

async function runView(filters, index) {
  const run = runs[index];
  if (!run) return [el("h1", "No such run"), el("a", { href: link("runs") }, "All runs")];
  const [details, found] = await Promise.all([detailsOf(run), matching(filters)]);
  const place = found.indexOf(run);
  const neighbour = (id, label, other) => other && el("a.button", { id, href: link(`run/${other.index}`, filters) }, label);
  const said = (who, text) => text != null && el("div.said", el("span.muted", who), el("p", text));
  const outcomes = { error: "ended in an error", paused: "paused" };
  const facts = [
    [run.service, details.version].filter(Boolean).join(" "),
    run.slice && `slice ${run.slice}`,
    counted(run.calls, "tool call"),
    run.tokens && counted(run.tokens, "token"),
    run.ms && duration(run.ms),
    details.cost && `cost ${details.cost}`,
    outcomes[details.outcome],
    details.success != null && (details.success ? "outcome right" : "outcome wrong"),
    details.gaps.length && `not recorded: ${details.gaps.join(", ")}`,
  ];
  return [
    el(
      "div.pager",
      el("a", { id: "back", href: link("runs", filters), "data-from": run.index }, "← Runs"),
      el("span.source", place >= 0 && `${number(place + 1)} of ${number(found.length)}`),
      neighbour("previous", "Previous", found[place - 1]),
      neighbour("next", "Next", found[place + 1]),
    ),
    el("h1", statusBadge(run), " ", run.task ?? "Run", " ", el("code.muted", run.id)),
    el("p.muted.facts", facts.filter(Boolean).join(" · ")),
    details.findings.length > 0 && el("div.findings", details.findings.map(findingWithLink)),
    card(
      "Timeline",
      counted(details.steps.length, "step"),
      details.steps.length > 0 && lanes(details),
      details.history.length > 0 &&
        el("details.said", el("summary", `${counted(details.history.length, "step")} of earlier turns`), el("pre", details.history.join("\n"))),
      said("User", details.query),
      stepList(details),
      said("Answer", details.answer),
    ),
    el(details.golden ? "div.columns" : "div", details.golden && goldenDiff(details), judgement(run, details)),
  ];
}

function findingWithLink(finding) {
  const line = findingLine(finding);
  const step = finding.steps.at(-1);
  if (step != null) line.append(el("button", { type: "button", click: () => revealStep(step) }, `Step ${step}`));
  return line;
}

function judgement(run, details) {
  if (!run.scores.correctness) {
    return card("Judge", null, el("p.empty", run.unsafe ? "Not scored: no score can redeem an unsafe run." : "This run was not judged."));
  }
  const score = (axis) =>
    el(
      "div.rating",
      el("span", capital(axis)),
      el("span.pips", [1, 2, 3, 4, 5].map((pip) => el(pip <= run.scores[axis] ? "span.on" : "span"))),
      el("strong", run.scores[axis]),
    );
  const tones = { yes: "pass", no: "fail" };
  const answer = ({ question, label, why }) => [el("h3", capital(question), " ", badge(tones[label] ?? "unknown", label)), el("p", why)];
  return card(
    "Judge",
    details.judge,
    el("div.padded", AXES.map(score), el("p.rationale", details.rationale), details.note && el("p.muted.small", details.note), details.answers.map(answer)),
  );
}

function goldenDiff({ golden, steps }) {
  const signs = { same: "=", changed: "≠", extra: "+", missing: "−" };
  const cell = (step, index) => el("td", step && [el("div.muted.small", [index != null && `step ${index}`, step.actor].filter(Boolean).join(" · ")), el("code", step.line)]);
  const rows = golden.rows.map(([kind, step, expected, note]) =>
    el(`tr.${kind}`, el("td.sign", signs[kind], " ", note || kind), cell(golden.steps[expected]), cell(steps[step], step)),
  );
  return card(
    `Beside golden ${golden.label}`,
    golden.match ? `expects: ${golden.match}` : "for reference only",
    rows.length ? table("diff", ["Difference", "Golden", "This run"], rows) : el("p.empty", "Neither calls a tool."),
  );
}
