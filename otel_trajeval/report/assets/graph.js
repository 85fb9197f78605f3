// Who called what: agents in columns by how they delegate, and tools in the last.

const MAX_DRAWN_EDGES = 60;
const BOX = { width: 184, height: 34, across: 120, down: 22, margin: 28 };
const NAME = { width: 26, lines: 4, letter: 7.6, line: 16 };

const toneOf = (edge) => (edge.forbidden ? "forbidden" : edge.warned ? "warned" : KINDS[edge.kind]);

async function graphView(filters) {
  const [{ edges, caveat }, scope] = [await source.edges(filters), scopeOf(filters)];
  if (!edges.length) return [el("h1", "Call graph"), el("p.card.empty", "No run called a tool or handed off.")];
  const drawn = edges.slice(0, MAX_DRAWN_EDGES);
  const key = (kind, label) => el("span", el(`span.line.${kind}`), label);
  const row = (edge) =>
    el(
      "tr",
      el(
        "td.what",
        el("a.name", { href: link("runs", { ...scope, edge: edgeKey(edge) }), "data-item": "" }, edge.caller, " → ", edge.callee),
        edge.forbidden > 0 && [" ", badge(edge.critical ? "critical" : "fail", `${number(edge.forbidden)} forbidden`)],
        edge.warned > 0 && [" ", badge("warn", `${number(edge.warned)} warned of`)],
      ),
      el("td.tight", KINDS[edge.kind]),
      [edge.calls, edge.errors, edge.runs].map((count) => el("td", number(count))),
    );
  const picture = card(
    "Who called what",
    drawn.length < edges.length ? `${drawn.length} of ${number(edges.length)} edges: the forbidden, then the busiest` : "Numbers are calls",
    drawing(drawn, scope),
    el("div.legend.padded.muted.small", key("handoff", "handoff"), key("tool", "tool call"), key("warned", "! calls that the policy warned of"), key("forbidden", "✗ calls that it forbade")),
  );
  picture.classList.add("picture");
  return [
    el("h1", "Call graph"),
    source.isLive && caveat && el("p.muted", caveat),
    picture,
    card("Edges", "The forbidden first", gradually(edges, 25, (some) => table("edges", ["Edge", "Kind", ">Calls", ">Errors", ">Runs"], some.map(row)), "edge")),
  ];
}

/** Names often differ only at their ends, so a long one is wrapped, and a very long one loses its middle. */
function linesOf(name) {
  const [letters, room] = [[...printable(name)], NAME.width * NAME.lines];
  const kept = letters.length > room ? [...letters.slice(0, room / 2 - 1), "…", ...letters.slice(-room / 2)] : letters;
  const count = Math.ceil(kept.length / NAME.width);
  const each = Math.ceil(kept.length / count);
  return Array.from({ length: count }, (_, line) => kept.slice(line * each, (line + 1) * each).join(""));
}

function layOut(drawn) {
  const nodes = new Map();
  const nodeOf = (kind, name) => {
    if (!nodes.has(kind + name)) nodes.set(kind + name, { kind, name, callers: [], callees: [] });
    return nodes.get(kind + name);
  };
  const links = drawn.map((edge) => {
    const [from, to] = [nodeOf("agent", edge.caller), nodeOf(edge.kind === "handoff" ? "agent" : "tool", edge.callee)];
    from.callees.push(to);
    to.callers.push(from);
    return { edge, from, to };
  });

  // Breadth first from the agents that nobody calls; in a cycle, from the one with most callees.
  const agents = [...nodes.values()].filter((node) => node.kind === "agent");
  const delegates = (node) => node.callees.filter((callee) => callee.kind === "agent");
  agents.sort((one, other) => !!one.callers.length - !!other.callers.length || delegates(other).length - delegates(one).length);
  for (const root of agents) {
    if (root.column != null) continue;
    root.column = 0;
    const queue = [root];
    for (const node of queue) {
      for (const callee of delegates(node)) if (callee.column == null) queue.push(Object.assign(callee, { column: node.column + 1 }));
    }
  }
  const last = Math.max(...agents.map((node) => node.column)) + 1;
  for (const node of nodes.values()) node.column ??= last;

  const columns = [...Map.groupBy(nodes.values(), (node) => node.column)].sort(([one], [other]) => one - other).map(([, column]) => column);
  // An edge that skips a column takes a place in it, so that it passes behind no box.
  for (const one of links) {
    one.stops = [];
    for (let column = one.from.column + 1; column < one.to.column; column++) {
      one.stops.push({ column, callers: [one.stops.at(-1) ?? one.from] });
      columns[column].push(one.stops.at(-1));
    }
    if (one.stops.length) one.to.callers[one.to.callers.indexOf(one.from)] = one.stops.at(-1);
  }
  const height = Math.max(...columns.map((column) => column.length)) * (BOX.height + BOX.down);
  for (const column of columns) {
    const pull = (node) => {
      const placed = node.callers.filter((caller) => caller.column < node.column);
      return placed.reduce((sum, caller) => sum + caller.y, 0) / (placed.length || 1);
    };
    column.sort((one, other) => pull(one) - pull(other));
    column.forEach((node, place) => {
      node.x = BOX.margin + node.column * (BOX.width + BOX.across);
      node.y = BOX.margin + ((place + 0.5) * height) / column.length;
    });
  }
  return { nodes: [...nodes.values()], links, width: columns.length * (BOX.width + BOX.across), height: height + 2 * BOX.margin };
}

/** The path of an edge, and the place for its label. */
function route({ from, to, stops }) {
  const right = (node) => node.x + BOX.width;
  if (to.column < from.column) {
    const [y1, y2, bend] = [from.y + 10, to.y + 10, BOX.across / 2];
    return { d: `M${from.x},${y1} C${from.x - bend},${y1 + 12} ${right(to) + bend},${y2 + 12} ${right(to) + 2},${y2}`, x: from.x - bend / 2, y: y1 + (y2 - y1) * 0.15 + 10 };
  }
  if (to.column === from.column) {
    const [y1, y2, x] = [from.y + 10, to.y - 10, right(from)];
    return { d: `M${x},${y1} C${x + 56},${y1} ${x + 56},${y2} ${x + 2},${y2}`, x: x + 42, y: (y1 + y2) / 2 };
  }
  let [d, previous, label] = [`M${right(from)},${from.y}`, from];
  for (const next of [...stops, to]) {
    const middle = right(previous) + BOX.across / 2;
    d += ` C${middle},${previous.y} ${middle},${next.y} ${next.x - 2},${next.y}${next === to ? "" : ` H${right(next)}`}`;
    // Away from the end where more edges meet.
    const along = to.callers.length > from.callees.length ? 0.35 : 0.65;
    label = { x: right(previous) + BOX.across * (along < 0.5 ? 0.38 : 0.62), y: previous.y + (next.y - previous.y) * along * along * (3 - 2 * along) };
    previous = next;
  }
  return { d, ...label };
}

function drawing(drawn, scope) {
  const names = drawn.flatMap((edge) => [linesOf(edge.caller), linesOf(edge.callee)]);
  BOX.width = Math.max(150, 30 + NAME.letter * largest(names.flat().map((line) => line.length)));
  BOX.height = 18 + NAME.line * largest(names.map((lines) => lines.length));
  const { nodes, links, width, height } = layOut(drawn);
  const most = Math.max(...drawn.map((edge) => edge.calls));
  const arrow = (kind) =>
    svg(`marker.${kind}`, { id: `arrow-${kind}`, viewBox: "0 0 10 10", refX: 9, refY: 5, markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse", orient: "auto" }, svg("path", { d: "M0,0 L10,5 L0,10 z" }));
  const edgeShape = (one) => {
    const { edge } = one;
    const { d, x, y } = route(one);
    const kind = toneOf(edge);
    const flagged = edge.forbidden || edge.warned;
    const label = flagged ? `${number(flagged)}${flagged < edge.calls ? ` of ${number(edge.calls)}` : ""}` : number(edge.calls);
    return svg(
      `a.edge.${kind}`,
      { href: link("runs", { ...scope, edge: edgeKey(edge) }), tabindex: -1 },
      svg("title", `${edge.caller} → ${edge.callee}: ${counted(edge.calls, "call")}${flagged ? `, ${number(flagged)} ${kind}` : ""}`),
      svg("path", { d, "stroke-width": 1.25 + 2 * Math.sqrt(edge.calls / most), "marker-end": `url(#arrow-${kind})` }),
      svg("text", { x, y }, { forbidden: "✗ ", warned: "! " }[kind], label),
    );
  };
  const nodeShape = (node) =>
    svg(
      `a.node.${node.kind}`,
      { href: link("runs", { ...scope, [node.kind]: node.name }), tabindex: -1 },
      svg("title", node.name),
      svg("rect", { x: node.x, y: node.y - BOX.height / 2, width: BOX.width, height: BOX.height, rx: node.kind === "agent" ? 17 : 5 }),
      linesOf(node.name).map((line, place, lines) => svg("text", { x: node.x + BOX.width / 2, y: node.y + NAME.line * (place - (lines.length - 1) / 2) }, line)),
    );
  return svg(
    "svg.graph",
    { width: width - BOX.across / 3, viewBox: `0 0 ${width - BOX.across / 3} ${height}`, role: "img", "aria-label": "Who called what. The table below lists the same edges." },
    svg("defs", ["handoff", "tool", "warned", "forbidden"].map(arrow)),
    links.map(edgeShape).toReversed(),
    nodes.map(nodeShape),
  );
}
