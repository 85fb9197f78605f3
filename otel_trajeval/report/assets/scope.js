// The console's bar: the period, service, version and tenant that every view is about.

const PERIODS = new Map(Object.entries({ "1h": "Last hour", "6h": "Last 6 hours", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days" }));
const TRACE_ID = /^\s*[0-9a-f]{8,32}\s*$/i;

/** As the address may hold it: in ISO 8601, or as Unix time in seconds or milliseconds. */
function timeLabel(text) {
  const zoned = /T[^Z+-]*$/i.test(text) ? `${text}Z` : text;
  return clock(isNaN(text) ? Date.parse(zoned) / 1000 : text > 1e11 ? text / 1000 : Number(text)) || text;
}

function periodLabel({ period = "24h", since, until }) {
  if (since) return `${timeLabel(since)} to ${until ? timeLabel(until) : "now"}`;
  return until ? `${period} to ${timeLabel(until)}` : (PERIODS.get(period) ?? `Last ${period}`);
}

/** The menus get their choices once the view is drawn, so that it need not wait for them. */
function scopeBar(view, filters) {
  const go = (changed) => (location.hash = link(view, { ...parseAddress(location.hash).filters, ...changed }));
  const current = periodLabel(filters);
  const choosePeriod = ({ target }) => go({ period: target.value, since: null, until: null });
  const period = el(
    "select.period",
    { "aria-label": "Period", change: choosePeriod },
    ![...PERIODS.values()].includes(current) && el("option", current),
    [...PERIODS].map(([value, label]) => el("option", { value, selected: label === current }, label)),
  );
  const choices = source.scopes(filters);
  const menu = (name, reset) =>
    choice(name, `All ${name}s`, choices.then((all) => all[name]), filters[name], ({ target }) => go({ [name]: target.value, ...reset }));
  const id = el("input", { "aria-label": "Trace id", placeholder: "Open a trace id", required: "", spellcheck: "false" });
  const open = (event) => {
    event.preventDefault();
    location.hash = TRACE_ID.test(id.value) ? runLink(id.value.trim(), scopeOf(filters)) : link("runs", { ...scopeOf(filters), q: id.value });
  };
  return el("div.scope", period, menu("service", { version: null, before: null }), menu("version", { before: null }), menu("tenant"), el("form", { submit: open }, id));
}
