// One run's steps: a lane for each agent, then each step with its findings.

const KINDS = { llm_call: "model", tool_call: "tool", handoff: "handoff", agent_invoke: "agent", approval: "approval", user_message: "user", retrieval: "retrieval" };
const LEVELS = ["critical", "fail", "unknown", "warn"];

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

const findingLine = (finding) => el(`div.finding.${finding.level}`, badge(finding.level), el("div", el("strong", finding.check), " ", finding.message));

function stepList({ steps, findings }) {
  const levels = levelsOf(findings);
  const findingsAt = Map.groupBy(findings, (finding) => finding.steps.at(-1));
  const field = (name, text) => text != null && [el("h4", name), el("pre", text)];
  const item = (step, index) => {
    const cost = [step.tokens && counted(step.tokens, "token"), step.ms && duration(step.ms)].filter(Boolean).join(" · ");
    const fields = [field("Arguments", step.args), field(step.kind === "tool_call" ? "Result" : "Output", step.output), field("Error", step.error)];
    return el(
      `li.${levels.get(index) ?? ""}`,
      el(
        "details",
        { id: `step-${index}` },
        el(
          "summary",
          el("span.muted.numeric", index),
          el("code.actor", index && actorOf(steps[index - 1]) === actorOf(step) ? "" : actorOf(step)),
          el(`span.swatch.${KINDS[step.kind]}`),
          el(
            `code.clamped.${["llm_call", "agent_invoke"].includes(step.kind) ? "muted" : ""}`,
            step.line,
            step.doubt && ` (${step.doubt})`,
            step.error ? el("span.error", ` ✗ ${step.error}`) : step.kind !== "llm_call" && step.output && el("span.muted", ` → ${step.output.slice(0, 200)}`),
          ),
          el("span.muted.small", cost),
        ),
        el("div.fields", fields.some(Boolean) ? fields : el("span.muted", "No content was recorded for this step.")),
      ),
      (findingsAt.get(index) ?? []).map(findingLine),
    );
  };
  return el("ol.steps", steps.map(item));
}
