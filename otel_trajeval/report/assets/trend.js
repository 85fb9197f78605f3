// Findings over time. Each check has a row and a scale of its own, since a common warning would flatten a rare failure.

function trend({ start, step, runs, failed, series, releases, since, until }, scope) {
  const end = start + step * runs.length;
  const left = (time) => `${(100 * (time - start)) / (end - start)}%`;
  const lines = () => releases.map((release) => el("span.release", { style: { left: left(release.time) } }));

  const row = (label, tone, counts, filters, isShare = true) => {
    const values = counts.map((count, place) => (isShare ? count / (runs[place] || 1) : count));
    const top = largest(values);
    const column = (count, place) => {
      const from = start + place * step;
      const period = { period: null, since: isoTime(Math.max(from, since)), until: isoTime(Math.min(from + step, until)) };
      const title = `${clock(from)}: ${isShare ? `${number(count)} of ${counted(runs[place], "run")}, ${percent(count, runs[place])}` : counted(count, "run")}`;
      return count ? el("a", { href: link("runs", { ...scope, ...filters, ...period }), title, tabindex: -1 }, el("span", { style: { height: `${(100 * values[place]) / top}%` } })) : el("span", { title });
    };
    return [
      el("div.label", el("a.name.clamped", { href: link("runs", { ...scope, ...filters }), title: label }, label), el("span.muted.small", dotted(filters.level, top ? `peak ${isShare ? percent(top, 1) : number(top)}` : "none"))),
      el(`div.series.${tone}`, { "aria-hidden": "true" }, counts.map(column), lines()),
    ];
  };

  // A label that would cover a later one is left to its tooltip.
  const flag = (release, place) => {
    const room = ((releases[place + 1]?.time ?? Infinity) - release.time) / (end - start);
    const href = link("changes", { ...scope, service: release.service, version: release.version });
    const title = `${[release.service, release.version].filter(Boolean).join(" ")} first ran at ${clock(release.time)}`;
    const isLate = (release.time - start) / (end - start) > 0.85 && place === releases.length - 1;
    const style = isLate ? { right: `calc(100% - ${left(release.time)})`, maxWidth: "15%" } : { left: left(release.time), maxWidth: `min(${100 * Math.min(room, 0.3)}%, 100% - ${left(release.time)})` };
    return el(`a.flag.clamped.${isLate ? "late" : ""}`, { href, title, style }, release.version);
  };
  const every = step < 60 ? `${step} s` : step < 3600 ? `${Math.round(step / 60)} min` : `${Math.round(step / 3600)} h`;
  return card(
    "Findings over time",
    `Share of runs, per ${every}`,
    el(
      "div.trend",
      releases.length > 0 && [el("span.muted.small", "Releases"), el("div.flags", releases.map(flag))],
      row("Runs", "volume", runs, {}, false),
      row("Failed", "fail", failed, { status: "fail" }),
      series.map(({ check, level, runs: counts }) => row(check, level, counts, { check, level })),
      el("span"),
      el("div.axis.muted.small", [0, 0.25, 0.5, 0.75, 1].map((part) => el("span", clock(start + part * (end - start))))),
    ),
  );
}
