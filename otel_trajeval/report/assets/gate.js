// What a gate adds to the overview: its decision, the tasks that flipped, and its table.

const HEADLINES = { pass: "Gate passed", fail: "Gate failed", inconclusive: "Gate inconclusive" };

function decision(gate) {
  const reasons = gate.reasons.map((reason) =>
    el(
      "li",
      badge(reason.title === "unsafe" ? "critical" : reason.status, reason.title),
      el("div", reason.text, reason.trace_id && [" ", el("a", { href: runLink(reason.trace_id) }, "Open the run")], reason.output && el("pre", reason.output)),
    ),
  );
  return el(
    `section.decision.${gate.status}`,
    el("h1", HEADLINES[gate.status], " ", el("span.muted", gate.headline)),
    flips(gate),
    reasons.length > 0 && el("ul.reasons", reasons),
    el("p.muted.small", gate.versions),
  );
}

function flips({ broke, fixed, flipped }) {
  const list = (tone, title, labels, offset) => {
    const chip = (label, place) => el("a.chip", { href: link("runs", { task: flipped[offset + place] }), "data-item": "" }, label);
    const chips = gradually(labels, 6, (some) => el("div.chips", some.map(chip)), "task", title);
    return labels.length > 0 && el("li", badge(tone, `${number(labels.length)} ${title}`), chips);
  };
  const lists = [list("fail", "broke", broke, 0), list("pass", "fixed", fixed, broke.length)];
  return lists.some(Boolean) && el("ul.reasons.flips", { "aria-label": "Tasks that flipped" }, lists);
}

/** A trial that crashed may have left a run that passes, or none. */
const unfinishedNote = ({ unfinished, tasks }) =>
  `${number(unfinished)} of ${counted(tasks, "task")} had a trial that crashed or left no run. Start with the reasons above.`;

function comparison(gate) {
  const marks = { fail: "✗", pass: "✓" };
  const rows = gate.lines.map(({ status, cells: [label, ...cells] }) =>
    el(
      `tr.${status}`,
      el("td.lead", el("span.mark", status ? { role: "img", "aria-label": `threshold: ${status}` } : {}, marks[status]), label),
      cells.map((cell) => el("td", cell)),
    ),
  );
  return card(
    gate.columns.includes("before") ? "Before and after" : "Measurements",
    gate.unfinished > 0 && "Of what was recorded",
    table("comparison", ["Measure", ...gate.columns.slice(1).map((name) => `>${name === "p" ? name : capital(name)}`)], rows),
    el(
      "div.padded",
      el("p.muted.small", gate.footnote),
      gate.changes.length > 0 && [el("h3", "What changed"), el("ul.notes", gate.changes.map((change) => el("li", coded(change))))],
      gate.notices.length > 0 && [el("h3", "Notes"), el("ul.notes", gate.notices.map((note) => el("li", note)))],
    ),
  );
}
