// Asks for the newest picture with its verdict, shows both at once, and asks again.

const WORDS = { good: "✓ Pass", bad: "✕ Fail", uninspected: "? Not judged" };
// With no answer for this long, the verdict is taken down.
const PATIENCE_MS = 2000;
const SILENT = { number: 0, result: { verdict: "uninspected", reason: "rollsight does not answer", flaws: {} } };

const part = (id) => document.getElementById(id);
const form = part("side");
let about = null;
let shown = { number: 0 };
let silence;

const digits = (value, places = 0) =>
  value?.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places }) ?? "–";
const percent = (value, places) => (value === undefined ? "–" : `${digits(value, places)}%`);

function style() {
  const hidden = [...form.querySelectorAll("[name=shown]:not(:checked)")].map((box) => Number(box.value));
  return { mode: form.elements.mode.value, opacity: Number(form.elements.opacity.value), hidden };
}

async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const answer = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

function addRow(section, heading, cells, tag = "td") {
  const row = form.querySelector(section).insertRow();
  row.appendChild(document.createElement("th")).append(heading);
  for (const text of cells) row.appendChild(document.createElement(tag)).append(text);
}

function setUp() {
  const columns = { leather: ["Pixels", "% of leather", "mm²"], zipper: ["Chance"], cloth: ["Flaws"] }[about.material];
  const blanks = columns.map(() => "–");
  addRow("thead", "Class", columns, "th");
  about.classes.forEach(({ name, colour }, index) => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", name: "shown", checked: true });
    box.value = index + 1;
    box.style.accentColor = colour;
    const label = Object.assign(document.createElement("label"), { className: "tick" });
    label.append(box, name);
    addRow("tbody", label, blanks);
  });
  if (about.material === "leather") {
    addRow("tfoot", "Flawed", blanks);
    addRow("tfoot", "Leather", blanks);
    if (!about.mm_per_px) part("scale").textContent = "For mm² and a grade, start with --mm-per-px.";
  }
  for (const button of form.querySelectorAll("[data-by]")) button.hidden = !about.can_step;
}

// What was not judged shows a dash, never a nought.
function rowsOf({ verdict, flaws, areas, chances }) {
  const names = about.classes.map(({ name }) => name);
  if (about.material === "zipper") return names.map((name) => [percent(chances?.[name] && 100 * chances[name], 1)]);
  if (about.material === "cloth") return names.map((name) => [digits(flaws[name] ?? (verdict === "uninspected" ? null : 0))]);
  const none = areas && { px: 0, percent: 0, mm2: areas.leather.mm2 && 0 };
  return [...names.map((name) => areas?.by_class[name] ?? none), areas?.flawed, areas?.leather].map((area) => [
    digits(area?.px),
    percent(area?.percent, 2),
    digits(area?.mm2),
  ]);
}

function show(look) {
  shown = look;
  if (look.picture) part("picture").src = look.picture;
  part("picture").hidden = part("snapshot").disabled = !look.number;
  part("blank").hidden = Boolean(look.number);
  part("verdict").dataset.verdict = look.result.verdict;
  // Or a screen reader would say it for every frame.
  if (part("word").textContent !== WORDS[look.result.verdict]) part("word").textContent = WORDS[look.result.verdict];
  part("reason").textContent = look.result.reason.replace(/[^.?]$/, "$&.");
  if (!about) return;
  const rows = form.querySelectorAll("tbody tr, tfoot tr");
  rowsOf(look.result).forEach((texts, at) => texts.forEach((text, column) => (rows[at].cells[column + 1].textContent = text)));
  const picture = look.number ? `${look.name}: ${look.size.join(" × ")} px, judged in ${digits(1000 * look.judging_s)} ms. ` : "";
  part("about").textContent = `${picture}Engine ${about.engine}.`;
}

async function lookOnce() {
  const asked = style();
  const look = await post("look", { style: asked, has: shown.style === JSON.stringify(asked) ? shown.number : 0 });
  if (about && about.run !== look.about.run) return location.reload();
  if (!about) setUp((about = look.about));
  // Decoded first, or the new verdict would stand beside the old picture for a moment.
  if (look.picture) await Object.assign(new Image(), { src: look.picture }).decode();
  show({ ...look, style: JSON.stringify(asked) });
  clearTimeout(silence);
  silence = setTimeout(show, PATIENCE_MS, SILENT);
}

part("snapshot").addEventListener("click", async () => {
  try {
    const { files } = await post("snapshot", { style: style(), number: shown.number });
    part("saved").textContent = `Saved ${files[0]} and ${files.length - 1} more.`;
  } catch (error) {
    part("saved").textContent = `Not saved. ${error.message}`;
  }
});
for (const button of form.querySelectorAll("[data-by]")) {
  button.addEventListener("click", () => post("step", { by: Number(button.dataset.by) }).catch(() => show(SILENT)));
}
// A tab in the background may be put to sleep, and would wake with an old verdict.
document.addEventListener("visibilitychange", () => show({ ...SILENT, result: { ...SILENT.result, reason: "looking again" } }));

for (;;) {
  try {
    await lookOnce();
  } catch {
    show(SILENT);
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
}
