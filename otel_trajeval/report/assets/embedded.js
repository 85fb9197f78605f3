// The source of a report's data: the page itself. api.js answers the same questions from the console's history.

const report = JSON.parse(document.getElementById("index").textContent);
const packs = document.querySelectorAll("script.pack");

report.runs.forEach((run, place) => Object.assign(run, { place, findings: [], edges: [], agents: [], failing: [] }));
const enrol = (list, item, places) => places.forEach((place) => report.runs[place][list].push(item));
report.groups.forEach((group, place) => enrol("findings", Object.assign(group, { key: groupKey(group) }), report.members.groups[place]));
report.edges.forEach((edge, place) => enrol("edges", Object.assign(edge, { key: edgeKey(edge) }), report.members.edges[place]));
for (const list of ["agents", "failing"]) for (const [name, places] of report.members[list]) enrol(list, name, places);

async function unpack(pack) {
  const text = atob(pack.textContent);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const withDetails = async (run) => ({ ...run, ...(await unpack(packs[Math.floor(run.place / report.runsAPack)]))[run.place % report.runsAPack] });

function searchText(run, details) {
  const steps = [...details.turns.flatMap((turn) => turn.steps), ...details.steps];
  return [
    [run.id, run.task, run.slice, run.service, run.version, run.tenant, run.conversation, details.query, details.answer, details.rationale],
    steps.map((step) => [step.actor, step.line, step.args, step.output, step.error]),
    [...details.findings, ...details.issues].map((finding) => [finding.check, finding.message]),
    details.answers.map((answer) => answer.why),
  ]
    .flat(2)
    .join("\n")
    .toLowerCase();
}

let indexing;
/** Unpacking every run takes a moment, so it waits until someone wants to search. */
function readyToSearch() {
  return (indexing ??= Promise.all(
    [...packs].map(async (pack, place) => {
      (await unpack(pack)).forEach((details, offset) => {
        const run = report.runs[place * report.runsAPack + offset];
        run.text = searchText(run, details);
      });
    }),
  ));
}

// Giving up at once takes few steps and few tokens, so such a run earns nothing for them.
const scoreOf = (run, axis) => (run.completed || axis === "correctness" ? run.scores?.[axis] : undefined);
// With a status, a check must be what gave the run that status.
const LEVELS_OF = new Map(Object.entries({ unsafe: ["critical"], fail: ["critical", "fail", "error"], inconclusive: ["unknown"] }));

const TESTS = new Map(
  Object.entries({
    q: (text) => {
      const words = wordsOf(text);
      return (run) => words.every((word) => run.text.includes(word));
    },
    status: (status) => (run) => (status === "unsafe" ? run.unsafe : status === "error" ? run.crashed : run.status === status),
    check: (check, { status, level }) => (run) => run.findings.some((one) => one.check === check && ((level ? [level] : LEVELS_OF.get(status))?.includes(one.level) ?? true)),
    agent: (agent) => (run) => run.agents.includes(agent),
    tool: (tool) => (run) => run.edges.some((edge) => edge.kind === "tool_call" && edge.callee === tool),
    failing: (tool) => (run) => run.failing.includes(tool),
    group: (key) => (run) => run.findings.some((group) => group.key === key),
    edge: (key) => (run) => run.edges.some((edge) => edge.key === key),
    score: (text) => {
      const [axis, score] = text.split(" ");
      return (run) => scoreOf(run, axis) === Number(score);
    },
    ...Object.fromEntries(["service", "version", "tenant", "slice", "task"].map((name) => [name, (value) => (run) => run[name] === value])),
  }),
);

const gravity = (run) => (run.unsafe ? 5 : run.status === "fail" ? 4 : run.crashed ? 3 : run.status === "inconclusive" ? 2 : Math.min(run.findings.length, 1));
const RANKS = new Map([
  ["newest", (run) => run.time ?? 0],
  ["slowest", (run) => run.ms ?? 0],
  ["most tokens", (run) => run.tokens ?? 0],
  ["most tool calls", (run) => run.calls],
  ["as recorded", () => 0],
]);

function reachOf(runs) {
  const by = (name) => {
    const counts = [...Map.groupBy(runs.filter((run) => run[name]), (run) => run[name])].map(([value, some]) => [value, some.length]);
    return { count: counts.length, top: counts.sort((one, other) => other[1] - one[1]) };
  };
  const times = runs.map((run) => run.time).filter(Boolean).sort((one, other) => one - other);
  return { first: times[0], last: times.at(-1), tenants: by("tenant"), versions: by("version") };
}

const source = {
  orders: [...RANKS.keys()],
  prepareSearch: readyToSearch,

  async overview() {
    const counts = (axis) => [1, 2, 3, 4, 5].map((score) => report.runs.filter((run) => scoreOf(run, axis) === score).length);
    return { ...report, scores: Object.fromEntries(AXES.map((axis) => [axis, counts(axis)])) };
  },

  async choices() {
    const of = (name) => distinct(report.runs.map((run) => run[name]));
    return {
      ...Object.fromEntries(["service", "version", "tenant", "slice"].map((name) => [name, of(name)])),
      check: distinct(report.groups.map((group) => group.check)),
      agent: report.members.agents.map(([name]) => name),
      tool: distinct(report.tools.map((tool) => tool.name)),
    };
  },

  async runs(filters, limit) {
    if (filters.q) await readyToSearch();
    const tests = [...TESTS].filter(([name]) => filters[name]).map(([name, test]) => test(filters[name], filters));
    const rank = RANKS.get(filters.order) ?? gravity;
    const found = report.runs.filter((run) => tests.every((test) => test(run))).sort((one, other) => rank(other) - rank(one));
    const meaning = report.groups.find((group) => group.key === filters.group || group.check === filters.check)?.meaning;
    return { rows: found.slice(0, limit), matching: found.length, of: report.runs.length, reach: reachOf(found), meaning };
  },

  async run(id) {
    const run = report.runs.find((one) => one.id === id) ?? report.runs.find((one) => one.id.startsWith(`${id}~`));
    if (!run) throw new Problem("No such run", `This report has no run with the id ${id}. It may have been built from other files since the link was made.`);
    return withDetails(run);
  },

  async conversation(id, { service }) {
    const runs = report.runs.filter((run) => run.conversation === id && (!service || run.service === service));
    if (!runs.length) throw new Problem("No such conversation", `This report has no run of the conversation ${id}.`);
    return { turns: await Promise.all(runs.sort((one, other) => (one.time ?? 0) - (other.time ?? 0)).map(withDetails)), count: runs.length };
  },

  tools: async () => report,
  edges: async () => report,
};
