// A conversation, turn by turn.

async function conversationView(filters, id) {
  const { turns, count } = await source.conversation(id, filters);
  const isAct = (step) => step.error != null || !["llm_call", "agent_invoke"].includes(step.kind);
  const turn = (run, place) =>
    el(
      "section.card",
      el(
        "div.card-head",
        el("h2", statusBadge(run), " ", el("a.name", { href: runLink(run.id), "data-item": "" }, `Turn ${count - turns.length + place + 1}`)),
        el("span.muted", dotted(moment(run.time), run.version, run.ms && duration(run.ms), run.outcome === "paused" && "paused")),
      ),
      run.withheld && el("p.padded.muted.small.withheld", run.withheld),
      said("User", run.query, []),
      stepList(run, [], isAct),
      said("Answer", run.answer, []),
      run.findings.filter((finding) => finding.step == null).map((finding) => findingLine(finding)),
    );
  const tenants = distinct(turns.map((run) => run.tenant));
  return [
    el("h1", "Conversation ", el("code.muted", id)),
    el(
      "p.muted.facts",
      dotted(
        distinct(turns.map((run) => run.service)).join(", "),
        tenants.length > 0 && `tenant ${tenants.join(", ")}`,
        turns.length < count ? `the last ${number(turns.length)} of ${counted(count, "turn")}` : counted(count, "turn"),
      ),
    ),
    el("div.conversation", turns.map(turn)),
  ];
}
