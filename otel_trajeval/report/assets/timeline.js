// One run's steps: a lane for each agent, then each step with its findings.

const KINDS = { llm_call: "model", tool_call: "tool", handoff: "handoff", agent_invoke: "agent", approval: "approval", user_message: "user", retrieval: "retrieval" };
const LEVELS = ["critical", "fail", "error", "unknown", "warn"];

const actorOf = (step) => (step.kind === "user_message" ? "user" : (step.actor ?? "(unnamed)"));

function revealStep(index) {
  const step = document.getElementById(`step-${index}`);
  step.open = true;
  step.scrollIntoView({ block: "center" });
  step.firstElementChild.focus({ preventScroll: true });
}

/** The gravest level at each step that a finding names. */
function levelsOf(findings) {
  const levels = new Map();
  for (const level of LEVELS.toReversed()) {
    for (const finding of findings) if (finding.level === level) for (const index of finding.steps) levels.set(index, level);
  }
  return levels;
}

/** By the clock where it was recorded; a step with no time of its own stands at the one before it. */
function extentsOf(steps) {
  const origin = steps.reduce((first, step) => Math.min(first, step.start ?? Infinity), Infinity);
  const byClock = origin < Infinity && steps.some((step) => step.ms);
  let from = 0;
  const extents = steps.map((step, index) => {
    if (!byClock) return [index, 0.9];
    if (step.start != null) from = (step.start - origin) * 1000;
    return [from, step.ms ?? 0];
  });
  return { extents, byClock, total: extents.reduce((end, [start, length]) => Math.max(end, start + length), 0) || 1 };
}

function lanes({ steps, findings }) {
  const { extents, byClock, total } = extentsOf(steps);
  const levels = levelsOf(findings);
  const tracks = new Map();
  steps.forEach((step, index) => {
    if (!tracks.has(actorOf(step))) tracks.set(actorOf(step), el("div.track"));
    const [from, length] = extents[index];
    const style = { left: `${(100 * from) / total}%`, width: `${(100 * length) / total}%` };
    // The list below is the keyboard's way to the same steps.
    const bar = el(`span.span.${KINDS[step.kind]}.${levels.get(index) ?? ""}`, { style, title: `${index}: ${step.line}`, click: () => revealStep(index) }, el("span", index));
    tracks.get(actorOf(step)).append(bar);
  });
  const key = (kind, label) => el("span", el(`span.swatch.${kind}`), label);
  return el(
    "div.lanes",
    { "aria-hidden": "true" },
    [...tracks].map(([actor, track]) => [el("code.lane", { title: actor }, actor), track]),
    el("span"),
    el(
      "div.axis.muted.small",
      el("span", byClock ? "0" : "first step"),
      el("span.legend", key("model", "model"), key("tool", "tool"), key("handoff", "handoff"), key("critical", "finding")),
      el("span", byClock ? duration(total) : "last step"),
    ),
  );
}

const findingLine = (finding, actions) =>
  el(`div.finding.${finding.level}`, badge(finding.level), el("div.text", el("strong", finding.check), " ", finding.message), actions);
const issueLine = (issue, actions) =>
  el("div.finding.issue", badge("issue", "judge"), el("div.text", el("strong", issue.category.replaceAll("_", " ")), " ", issue.message), actions);

/** A long text scrolls in a box until it is asked for in full. */
function longText(selector, text, words) {
  const box = el(selector, highlighted(text, words));
  const expand = (event) => {
    box.classList.add("whole");
    event.target.remove();
  };
  const isLong = text.length > 1500 || text.split("\n", 20).length > 18;
  return [box, isLong && el("button.expand", { type: "button", click: expand }, `Show all ${counted(text.length, "character")}`)];
}

const said = (who, text, words) => text != null && el("div.said", el("span.muted", who), el("div", longText("p", text, words)));

/** It starts open if it holds a word of the search. */
function stepItem(step, { steps, previous, words, label, id, level, remarks }) {
  const field = (name, text) => text != null && [el("h4", name), longText("pre", text, words)];
  const asked = (step.asked ?? []).map((index) => steps[index]);
  const fields = [
    field("Arguments", step.args),
    field(step.kind === "tool_call" ? "Result" : "Output", step.output),
    step.cut && el("p.muted.small", "The span held only this much of it."),
    field("Error", step.error),
    asked.length > 0 && field("Asked for", asked.map((call) => call.line).join("\n")),
  ];
  const gist = step.output ? step.output.slice(0, 400).replace(/\s+/g, " ") : asked.length > 0 && `asks for ${asked.map((call) => call.line).join(", ")}`;
  const body = el("div.fields", fields.some(Boolean) ? fields : el("span.muted", "There is no content for this step."));
  return el(
    `li.${level ?? ""}`,
    el(
      "details",
      { id, open: body.querySelector("mark") != null },
      el(
        "summary",
        el("span.muted.numeric", label),
        el("code.actor", previous && actorOf(previous) === actorOf(step) ? "" : actorOf(step)),
        el(`span.swatch.${KINDS[step.kind]}`),
        el(
          `code.clamped.${["llm_call", "agent_invoke"].includes(step.kind) ? "muted" : ""}`,
          step.line,
          step.doubt && ` (${step.doubt})`,
          step.error != null ? el("span.failure", ` ✗ ${step.error.slice(0, 400)}`) : gist && el("span.muted", ` → ${gist}`),
        ),
        el("span.muted.small.cost", dotted(step.tokens && counted(step.tokens, "token"), step.ms && duration(step.ms))),
      ),
      body,
    ),
    remarks,
  );
}

/** `isShown` leaves steps out, and takes the ids away, for a page of several runs. */
function stepList({ steps, findings, issues }, words, isShown) {
  const levels = levelsOf(findings);
  const [findingsAt, issuesAt] = [findings, issues].map((list) => Map.groupBy(list, (one) => one.step));
  const shown = [...steps.entries()].filter(([index, step]) => !isShown || isShown(step) || findingsAt.has(index));
  const item = ([index, step], place) => {
    const remarks = [(findingsAt.get(index) ?? []).map((one) => findingLine(one)), (issuesAt.get(index) ?? []).map((one) => issueLine(one))];
    return stepItem(step, { steps, previous: shown[place - 1]?.[1], words, label: index, id: !isShown && `step-${index}`, level: levels.get(index), remarks });
  };
  return el("ol.steps", shown.map(item));
}

function earlierTurns(turns, words) {
  const line = (step) => {
    if (step.kind === "user_message" || (step.kind === "llm_call" && step.output != null)) {
      return said(step.kind === "llm_call" ? "Reply" : "User", step.output ?? "(not recorded)", words);
    }
    // History seldom says who made a call.
    return el("ol.steps", stepItem(step, { previous: step.actor ? null : step, words }));
  };
  const turn = ({ run, steps }, place) =>
    el("section.turn", el("h3", `Turn ${place + 1} `, run && el("a", { href: runLink(run) }, "Open its run")), steps.map(line));
  const body = el("div", turns.map(turn));
  return turns.length > 0 && el("details.earlier", { open: body.querySelector("mark") != null }, el("summary", counted(turns.length, "earlier turn")), body);
}
