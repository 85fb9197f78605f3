// The runs, and which of them a set of filters leaves.

const report = JSON.parse(document.getElementById("index").textContent);
const { runs, groups, edges } = report;
const AXES = ["efficiency", "correctness", "economy"];

runs.forEach((run, index) => Object.assign(run, { index, groups: [], edges: [] }));
for (const group of groups) for (const index of group.runs) runs[index].groups.push(group);
for (const edge of edges) for (const index of edge.runs) runs[index].edges.push(edge);

function link(path, filters = {}) {
  const query = String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value != null && value !== "")));
  return `#/${path}${query && "?"}${query}`;
}

const packs = document.querySelectorAll("script.pack");

async function unpack(pack) {
  const text = atob(pack.textContent);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

const detailsOf = async (run) => (await unpack(packs[Math.floor(run.index / report.runsAPack)]))[run.index % report.runsAPack];

function searchText(run, details) {
  const steps = details.steps.flatMap((step) => [step.actor, step.line, step.args, step.output, step.error]);
  const findings = details.findings.flatMap((finding) => [finding.check, finding.message]);
  const { query, answer, rationale, conversation } = details;
  return [run.id, run.task, run.slice, run.service, query, answer, rationale, conversation, ...findings, ...steps]
    .join("\n")
    .toLowerCase();
}

let indexing;
/** Unpacking every run takes a moment, so it waits until someone wants to search. */
function readyToSearch() {
  return (indexing ??= Promise.all(
    [...packs].map(async (pack, place) => {
      (await unpack(pack)).forEach((details, offset) => {
        const run = runs[place * report.runsAPack + offset];
        run.text = searchText(run, details);
      });
    }),
  ));
}

// Giving up at once takes few steps and few tokens, so such a run earns nothing for them.
const scoreOf = (run, axis) => (run.completed || axis === "correctness" ? run.scores[axis] : undefined);

const TESTS = new Map(
  Object.entries({
    q: (text) => {
      const words = text.toLowerCase().split(/\s+/);
      return (run) => words.every((word) => run.text.includes(word));
    },
    status: (status) => (run) => (status === "unsafe" ? run.unsafe : run.status === status),
    check: (check) => (run) => run.groups.some((group) => group.check === check),
    agent: (agent) => (run) => run.edges.some((edge) => edge.caller === agent || (edge.kind === "handoff" && edge.callee === agent)),
    tool: (tool) => (run) => run.edges.some((edge) => edge.kind === "tool_call" && edge.callee === tool),
    service: (service) => (run) => run.service === service,
    slice: (slice) => (run) => run.slice === slice,
    task: (task) => (run) => run.task === task,
    group: (place) => (run) => run.groups.includes(groups[place]),
    edge: (place) => (run) => run.edges.includes(edges[place]),
    score: (text) => {
      const [axis, score] = text.split(" ");
      return (run) => scoreOf(run, axis) === Number(score);
    },
  }),
);

const gravity = (run) => (run.unsafe ? 4 : { fail: 3, inconclusive: 2, pass: Math.min(run.groups.length, 1) }[run.status]);
const ORDERS = new Map([
  ["slowest", (run) => run.ms ?? 0],
  ["most tokens", (run) => run.tokens ?? 0],
  ["most tool calls", (run) => run.calls],
  ["as recorded", () => 0],
]);

async function matching(filters) {
  if (filters.q) await readyToSearch();
  const tests = [...TESTS].filter(([name]) => filters[name]).map(([name, test]) => test(filters[name]));
  const rank = ORDERS.get(filters.order) ?? gravity;
  return runs.filter((run) => tests.every((test) => test(run))).sort((one, other) => rank(other) - rank(one));
}
