// Tools by calls, errors and latency.

async function toolsView(filters) {
  const [{ tools, caveat }, scope] = [await source.tools(filters), scopeOf(filters)];
  if (!tools.length) return [el("h1", "Tools"), el("p.card.empty", "No run called a tool.")];
  const [mostCalls, slowest] = [largest(tools.map((tool) => tool.calls)), largest(tools.map((tool) => tool.p95_ms ?? 0))];
  const row = (tool) =>
    el(
      "tr",
      el("td.what", el("a.name", { href: link("runs", { ...scope, tool: tool.name }), "data-item": "" }, tool.name)),
      el("td", number(tool.runs)),
      el("td", number(tool.calls), meter("accent", tool.calls, mostCalls)),
      el(
        "td",
        tool.errors ? [el("a.failure", { href: link("runs", { ...scope, failing: tool.name }) }, number(tool.errors)), " ", el("span.muted.small", percent(tool.errors, tool.calls))] : el("span.muted", "0"),
        meter("fail", tool.errors, tool.calls),
      ),
      el("td", tool.median_ms != null && duration(tool.median_ms)),
      el("td", tool.p95_ms != null && [duration(tool.p95_ms), meter("accent", tool.p95_ms, slowest)]),
    );
  const columns = ["Tool", ">Runs", ">Calls", ">Errors", ">Median", ">95th percentile"];
  return [
    el("h1", "Tools"),
    source.isLive && caveat && el("p.muted", caveat),
    card("Calls, errors and latency", "Most errors first", gradually(tools, 50, (some) => table("tools", columns, some.map(row)), "tool")),
  ];
}
