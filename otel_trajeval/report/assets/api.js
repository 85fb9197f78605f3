// The source of the console's data: its history. embedded.js answers the same questions from a report.

const { auth } = JSON.parse(document.getElementById("index").textContent);
const [TOKEN, MAX_ROWS, FRESH_MS] = ["trajeval.token", 1000, 20_000];

let typedToken;
/** A browser may refuse a page its storage. */
function stored(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
const token = () => typedToken ?? stored(() => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN));

function forgetToken() {
  typedToken = null;
  answers.clear();
  stored(() => [sessionStorage, localStorage].forEach((storage) => storage.removeItem(TOKEN)));
  document.getElementById("sign-out")?.remove();
}

function signIn(refusal) {
  const field = el("input", { type: "password", "aria-label": "Token", placeholder: "Token", autocomplete: "off", "data-focus": "", required: "", pattern: " *[!-~]+ *" });
  const remember = el("input", { type: "checkbox" });
  const submit = (event) => {
    event.preventDefault();
    forgetToken();
    typedToken = field.value.trim();
    stored(() => (remember.checked ? localStorage : sessionStorage).setItem(TOKEN, typedToken));
    navigate();
  };
  const form = el("form.sign-in", { submit }, field, el("button.primary", "Sign in"), el("label.muted", remember, " Remember it in this browser"));
  return new Problem("A token is needed", "Enter one of the tokens of this console's bearertokenauth extension.", refusal && el("p.failure", { role: "alert" }, refusal), form);
}

async function request(path, options = {}) {
  if (auth && !token()) throw signIn();
  const headers = { ...options.headers, ...(auth && { [auth.header]: `${auth.scheme} ${token()}`.trim() }) };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Problem("The console does not answer", "Check that the service is running and that you can reach it; then reload.");
  });
  if (response.status === 401 && auth) {
    document.getElementById("sign-out")?.remove();
    throw signIn("That token is not valid.");
  }
  if (auth && !document.getElementById("sign-out")) {
    document.getElementById("theme").before(el("button", { id: "sign-out", type: "button", click: () => (forgetToken(), navigate()) }, "Sign out"));
  }
  if (response.ok) return response;
  const { title, message } = await response.json().catch(() => ({ title: "The console does not answer", message: `Something between you and it answered ${response.status}. Reload to try again.` }));
  throw new Problem(title, message);
}

const ask = async (name, query) => (await request(`${name}?${queryOf(query)}`)).json();

const answers = new Map();
/** For what several views ask in a row, such as the list that a run is in. */
function askSeldom(name, query) {
  const key = `${name} ${queryOf(Object.fromEntries(Object.entries(query).sort()))}`;
  if (!answers.has(key)) {
    answers.set(key, ask(name, query));
    answers.get(key).catch(() => answers.delete(key));
    setTimeout(() => answers.delete(key), FRESH_MS);
  }
  return answers.get(key);
}

const periodOf = ({ period, since, until, service }) => ({ period, since, until, service });

const source = {
  isLive: true,
  orders: ["newest", "slowest", "most tokens", "most tool calls"],
  tabs: [
    ["changes", "Changes", changesView],
    ["marks", "Marks", marksView],
  ],
  overview: (filters) => ask("overview", scopeOf(filters)),
  scopes: (filters) => askSeldom("scopes", periodOf(filters)),
  choices: (filters) => askSeldom("choices", periodOf(filters)),

  /** It fetches whole pages and one run more, so the list and a run's Next button share an answer. */
  async runs(filters, limit) {
    const found = await askSeldom("runs", { ...filters, limit: Math.floor(limit / PAGE) * PAGE + 1 });
    const isCapped = limit >= MAX_ROWS && found.matching > MAX_ROWS;
    const note = dotted(found.caveat, found.note, isCapped && `The list stops at ${counted(MAX_ROWS, "run")}; \`trajeval runs\` prints them all.`);
    return { ...found, rows: found.rows.slice(0, limit), isCapped, note: note.length > 0 && note.flatMap(coded) };
  },

  run: (id) => ask("run", { id }),
  conversation: (id, { service }) => ask("conversation", { id, service }),
  tools: (filters) => ask("tools", scopeOf(filters)),
  edges: (filters) => ask("edges", scopeOf(filters)),
  noticed: (filters) => ask("noticed", scopeOf(filters)),
  comparison: (filters) => ask("comparison", { ...scopeOf(filters), before: filters.before }),
  marks: (filters) => ask("marks", scopeOf(filters)),
  mark: async (mark) => (await request("marks", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(mark) })).json(),
  labels: async (filters) => (await request(`labels.zip?${queryOf(scopeOf(filters))}`)).blob(),
};
