// Acting on a run: marks, exemptions and regression cases; and the precision that the marks add up to.

const LABELS = new Map([["right", "Right"], ["false_alarm", "False alarm"]]);

/** Without a secure context there is no clipboard, so the text is selected for the keyboard. */
function copyable(text) {
  const box = el("pre", text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(box);
    target.textContent = await (navigator.clipboard?.writeText(text) ?? Promise.reject()).then(() => "Copied", () => "Press Ctrl+C");
  };
  return el("div.copyable", box, el("button", { type: "button", click: copy }, "Copy"));
}

function findingActions(run, finding) {
  const action = run.actions[run.findings.indexOf(finding)];
  const note = el("input", { "aria-label": "Note", placeholder: "Note (optional)", maxlength: 2000, value: action.mark?.note });
  const status = el("span.muted.small", { role: "status" });
  const buttons = [...LABELS].map(([label, text]) => el("button", { type: "button", value: label, click: () => save(action.mark?.label === label ? null : label) }, text));
  const show = (said) => {
    for (const button of buttons) button.ariaPressed = button.value === action.mark?.label;
    status.classList.remove("failure");
    status.replaceChildren(...(said ? [said] : action.mark ? ["Marked ", moment(action.mark.marked)] : []));
  };

  // In order, since leaving the note for a button saves twice.
  let saving = Promise.resolve();
  const save = (label) =>
    (saving = saving.then(async () => {
      try {
        action.mark = await source.mark({ id: run.id, subject: action.subject, label, note: note.value.toWellFormed() });
        show(!label && "Mark removed");
      } catch (problem) {
        status.classList.add("failure");
        status.replaceChildren(`Not saved. ${problem.message}`);
      }
    }));
  note.addEventListener("change", () => (action.mark ? save(action.mark.label) : show("Choose Right or False alarm to save it")));
  show();
  return el("div.acting", el("div.actions", buttons, note, status), action.exemptions.length > 0 && exemptionOffer(action.exemptions));
}

function exemptionOffer(exemptions) {
  const text = el("div", copyable(exemptions[0].text));
  const pick = ({ target }) => text.replaceChildren(copyable(exemptions[target.selectedIndex].text));
  return el(
    "details.exemption",
    el("summary.small", "Exempt it for a week"),
    el("div.actions.small", el("select", { "aria-label": "Reach of the exemption", change: pick }, exemptions.map(({ label }) => el("option", label))), el("span.muted", "Merge this into the policy. The service reloads it without a restart.")),
    text,
  );
}

const regressionCase = (run) =>
  run.regression &&
  run.findings.some((finding, place) => ["critical", "fail"].includes(finding.level) && run.actions[place].exemptions.length) &&
  card("Make it a regression case", "The gate then fails a release that does this again", el("div.padded", copyable(run.regression)));

async function marksView(filters) {
  const [{ checks, marks, count, others }, scope] = [await source.marks(filters), scopeOf(filters)];
  const elsewhere = others > 0 && `${counted(others, "mark")} ${others === 1 ? "is" : "are"} on runs outside this period, service, version or tenant.`;
  if (!count) return [notice("No marks here", el("p", "Open a run, and mark each finding right or a false alarm. This page then gives each check's precision on your own traffic."), elsewhere && el("p.muted", elsewhere))];
  const checkRow = ({ check, right, falseAlarms, interval: [low, high] }) =>
    el(
      "tr",
      el("td.what", el("a.name", { href: link("runs", { ...scope, check }), "data-item": "" }, check)),
      el("td", number(right)),
      el("td", number(falseAlarms)),
      el("td", el("strong", percent(right, right + falseAlarms)), meter("pass", right, right + falseAlarms)),
      el("td.muted", `${Math.floor(100 * low)}% to ${Math.min(100, Math.ceil(100 * high))}%`),
    );
  const markRow = (mark) =>
    el(
      "tr",
      el("td.lead", badge(mark.label === "right" ? "pass" : "warn", LABELS.get(mark.label).toLowerCase())),
      el("td.what", el("a.name", { href: runLink(mark.trace_id, scope), "data-item": "" }, mark.finding.check), " ", el("code.muted", whoAndWhat(mark.finding)), el("div.remark", mark.note)),
      el("td.small.reach", el("div.clamped", [mark.service, mark.service_version].filter(Boolean).join(" ")), el("div.muted.clamped", mark.tenant)),
      el("td.small", moment(mark.marked)),
    );
  const status = el("span.failure.small", { role: "status" });
  const download = async () => {
    try {
      const href = URL.createObjectURL(await source.labels(filters));
      el("a", { href, download: "labels.zip" }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      status.replaceChildren();
    } catch (problem) {
      status.replaceChildren(problem.message);
    }
  };
  return [
    el("h1", "Marks ", el("span.muted", number(count))),
    elsewhere && el("p.muted.facts", elsewhere),
    card("Precision by check", "Of the findings that were marked", table("tools", ["Check", ">Right", ">False alarms", ">Precision", ">95% interval"], checks.map(checkRow))),
    card(
      count > marks.length ? `The latest ${number(marks.length)} marks` : "Marked findings",
      null,
      gradually(marks, 25, (some) => table("groups", ["Mark", "Finding", "Run of", "Marked"], some.map(markRow)), "mark"),
      el("div.padded.actions.note", el("button", { type: "button", click: download }, "Export for calibrate"), el("span.muted.small", "A sheet of the marked runs whose content is still kept, for ", el("code", "trajeval calibrate score")), status),
    ),
  ];
}
