// A view's state is in its address, by names and ids, so that a link outlives the data that it was made from.

const SCOPE = ["period", "since", "until", "service", "version", "tenant"];

const queryOf = (filters) => String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value != null && value !== "")));

function link(path, filters = {}) {
  const query = queryOf(filters);
  return `#/${path}${query && "?"}${query}`;
}

const runLink = (id, filters) => link(`run/${encodeURIComponent(id.toWellFormed())}`, filters);
const conversationLink = (run) => link(`conversation/${encodeURIComponent(run.conversation.toWellFormed())}`, { service: run.service });
const scopeOf = (filters) => Object.fromEntries(SCOPE.map((name) => [name, filters[name]]));
const groupKey = ({ check, level, agent, tool }) => JSON.stringify([check, level, agent ?? null, tool ?? null]);
const edgeKey = ({ kind, caller, callee }) => JSON.stringify([kind, caller, callee]);

/** The names in a group's or an edge's key. */
function namesIn(key) {
  try {
    return [JSON.parse(key)].flat().map((name) => name && String(name));
  } catch {
    return [key];
  }
}

function parseAddress(address) {
  const [, name = "", id = "", query] = address.match(/^#\/(\w*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  // An alert's link holds its labels. `_other` stands for any name that the metrics had no room for, so it narrows nothing.
  const filters = Object.fromEntries([...new URLSearchParams(query)].filter(([key, value]) => key === "q" || value !== "_other"));
  try {
    return { name, id: decodeURIComponent(id), filters };
  } catch {
    return { name, id, filters };
  }
}
