// The review page: one flaw at a time, one key each. The page moves on at once; the hub's answer follows.
"use strict";

const NEXT_SHOWN = 8;
const ALIKE_SHOWN = 60;
// Flaws of one class are alike if neither side of one is more than this many times the other's.
const ALIKE_RATIO = 2;
// And they are in one lane if they start this close across the cloth, as the marks of a needle or a roller do.
const LANE_UM = 30000;
const STATUS_AFTER = { dismiss: "dismissed", mend: "mended", cut_out: "cut_out" };
const DONE = { confirm: "Confirmed", rename: "Renamed", resize: "Resized", dismiss: "Dismissed", mend: "Mended", cut_out: "Cut out" };

const { api } = byId("desk").dataset;
const isOpenToReview = () => !byId("decisions").hidden;
// Sent, or waiting to be, but not yet in the page's data.
const pending = [];
const answeredReviews = new WeakSet();
let sending = Promise.resolve();
let roll, queues, current;
let queueName = "open";
const rollMap = new RollMap(byId("map"), { hasCharts: false, onPick: (flaw) => goTo(flaw.id) });

function readFlaws() {
  roll = readRoll();
  const flaws = new Map(roll.flaws.map((flaw) => [flaw.id, flaw]));
  for (const review of pending) foresee(review, flaws);
  roll.byId = flaws;
  roll.rank = new Map(roll.decisive.map((id, index) => [id, index]));
  sortIntoQueues();
}

function foresee({ action, flaws: ids, flaw_class: name }, flaws) {
  for (const flaw of ids.map((id) => flaws.get(id)).filter(Boolean)) {
    flaw.status = STATUS_AFTER[action] ?? "confirmed";
    flaw.stands = flaw.status === "confirmed";
    flaw.name = name ?? flaw.name;
  }
}

function sortIntoQueues() {
  const rank = ({ id }) => roll.rank.get(id) ?? roll.rank.size;
  const unreviewed = roll.flaws.filter(({ status }) => status === "unreviewed");
  const isOpen = (flaw) => flaw.stands || roll.rank.has(flaw.id);
  queues = {
    open: unreviewed.filter(isOpen).sort((a, b) => rank(a) - rank(b) || b.points - a.points),
    rejected: unreviewed.filter((flaw) => !flaw.stands).sort((a, b) => b.score - a.score),
    done: roll.flaws.filter(({ status }) => status !== "unreviewed"),
  };
}

function goTo(id) {
  const holds = (name) => queues[name].some((flaw) => flaw.id === id);
  queueName = [queueName, ...Object.keys(queues)].find(holds) ?? queueName;
  const before = current?.id;
  current = roll.byId.get(id) ?? queues[queueName][0];
  if (current?.id !== before) byId("box").hidden = true;
  show();
  if (current && current.id !== before) rollMap.lookAt(current, 10 * roll.long.um);
  history.replaceState(null, "", current ? `#flaw=${current.id}` : location.pathname);
}

// The rest of the queue, from after the current flaw round to before it.
function following() {
  const queue = queues[queueName];
  const index = queue.indexOf(current);
  return [...queue.slice(index + 1), ...queue.slice(0, Math.max(index, 0))];
}

function show() {
  for (const tab of byId("queues").children) {
    tab.setAttribute("aria-pressed", tab.value === queueName);
    tab.querySelector("small").textContent = queues[tab.value].length;
  }
  byId("desk").hidden = !current;
  for (const note of document.querySelectorAll("[data-empty]")) note.hidden = current || note.dataset.empty !== queueName;
  const makeThumbnail = (flaw) => {
    const label = `${flaw.name}, ${whereText(roll, flaw)}`;
    const caption = element("small", {}, flaw.name);
    return element("button", { className: "card", ariaLabel: label, onclick: () => goTo(flaw.id) }, photoOf(flaw), caption);
  };
  showEach(byId("next"), following().slice(0, NEXT_SHOWN), makeThumbnail, ({ id, name }) => id + name);
  rollMap.picked = current;
  rollMap.show(roll, roll.flaws.filter((flaw) => flaw.stands || flaw === current));
  if (!current) return;
  showEach(byId("picture"), [current], photoOf, (f) => JSON.stringify([f.id, f.from, f.to, f.left, f.right]));
  byId("about").replaceChildren(factsOf(roll, current, current.score && `Score ${current.score}`));
  byId("decisive").hidden = !roll.rank.has(current.id);
  byId("alike-count").textContent = alikeFlaws().length;
}

function say(text, isRefusal = false) {
  Object.assign(byId("said"), { textContent: text, className: isRefusal ? "notice fail" : "hint" });
}

// Requests go one at a time and in order. Resolves to the hub's answer, or to nothing if it refused.
function send(path, body) {
  const post = async () => {
    const headers = { "Content-Type": "application/json" };
    const signal = AbortSignal.timeout(GIVE_UP_MS);
    const response = await fetch(`${api}/${path}`, { method: "POST", headers, body: JSON.stringify(body), signal });
    const answer = await response.json();
    return response.ok ? answer : say(`Not saved. ${answer.error}`, true);
  };
  const unanswered = () => say("The hub did not answer, so that may not be saved.", true);
  return (sending = sending.then(post).catch(unanswered));
}

async function decide(action, flaws, more = {}) {
  if (!isOpenToReview() || flaws.length === 0) return;
  const review = { action, flaws: flaws.map(({ id }) => id), ...more };
  const what = flaws.length > 1 ? counted(flaws.length, "flaw") : `${flaws[0].name} at ${alongText(roll, flaws[0].from)}`;
  say(`${DONE[action]}: ${what}${more.flaw_class ? `, now ${more.flaw_class}` : ""}.`);
  const decided = new Set(flaws);
  const staysHere = action === "resize" || queueName === "done";
  const next = staysHere ? current : following().find((flaw) => !decided.has(flaw));
  pending.push(review);
  foresee(review, roll.byId);
  sortIntoQueues();
  if (action === "resize") show();
  else goTo(next?.id);

  const sent = send("reviews", review);
  const answer = await sent;
  answeredReviews.add(review);
  if (!answer) pending.splice(pending.indexOf(review), 1);
  // Of a quick run of keys, only the last needs the new grade.
  if (sent === sending || !answer) await catchUp();
  if (!answer) goTo(review.flaws[0]);
}

async function catchUp() {
  const answered = pending.filter((review) => answeredReviews.has(review));
  const shown = (await refreshNow()) ? answered : [];
  for (const review of shown) if (pending.includes(review)) pending.splice(pending.indexOf(review), 1);
  reread();
}

function reread() {
  readFlaws();
  current = roll.byId.get(current?.id) ?? queues[queueName][0];
  show();
}

async function undo() {
  if (!isOpenToReview()) return;
  const answer = await send("undo", {});
  if (!answer) return;
  await catchUp();
  goTo(answer.flaws[0]?.id);
  say("Undone.");
}

function alikeFlaws() {
  const sidesOf = ({ from, to, left, right }) => [to - from, right - left].map((um) => Math.max(um, 5000));
  const sides = sidesOf(current);
  const isAlike = (flaw) =>
    flaw.name === current.name && flaw.stands === current.stands && flaw.status === "unreviewed" &&
    sidesOf(flaw).every((um, index) => um <= ALIKE_RATIO * sides[index] && sides[index] <= ALIKE_RATIO * um);
  return [current, ...roll.flaws.filter((flaw) => flaw !== current && isAlike(flaw))];
}

function showAlike() {
  const form = byId("alike").querySelector("form");
  const alike = alikeFlaws().filter(({ left }) => !form.lane.checked || Math.abs(left - current.left) <= LANE_UM);
  const makeTile = (flaw) => {
    const tick = element("input", { type: "checkbox", name: "flaw", value: flaw.id, checked: true });
    return element("label", { className: "card" }, photoOf(flaw), element("small", {}, tick, ` ${alongText(roll, flaw.from)}`));
  };
  byId("tiles").replaceChildren(...alike.slice(0, ALIKE_SHOWN).map(makeTile));
  const unseen = alike.slice(ALIKE_SHOWN);
  form.unseen.checked = false;
  form.unseen.parentElement.hidden = unseen.length === 0;
  byId("unseen-count").textContent = unseen.length;
  form.onsubmit = ({ submitter: { value: action } }) => {
    const ids = [...new FormData(form).getAll("flaw"), ...(form.unseen.checked ? unseen.map(({ id }) => id) : [])];
    const flaws = ids.map((id) => roll.byId.get(id)).filter(Boolean);
    decide(action, flaws, action === "rename" ? { flaw_class: form.flaw_class.value } : {});
  };
  if (!byId("alike").open) byId("alike").showModal();
}

function showBox({ from, to, left, right }) {
  const { along, across, length, width } = Object.fromEntries([...byId("box").elements].map((field) => [field.name, field]));
  along.value = +(from / roll.long.um).toFixed(4);
  [across.value, length.value, width.value] = [left, to - from, right - left].map((um) => +(um / roll.short.um).toFixed(2));
}

function typedBox() {
  const typed = Object.fromEntries(new FormData(byId("box")));
  const [from, left] = [typed.along * roll.long.um, typed.across * roll.short.um];
  return { from, left, to: from + typed.length * roll.short.um, right: left + typed.width * roll.short.um };
}

function outlineBox(box) {
  if (current.shows) outline(byId("picture").firstChild, current, box);
}

function fixBox() {
  byId("box").hidden = false;
  showBox(current);
  byId("box").querySelector("[name=length]").select();
}

function leaveBox() {
  byId("box").hidden = true;
  outlineBox(current);
}

function listenToTheBox() {
  const [form, picture] = [byId("box"), byId("picture")];
  form.oninput = () => outlineBox(typedBox());
  form.onkeydown = ({ key }) => key === "Escape" && leaveBox();
  form.onsubmit = (event) => {
    event.preventDefault();
    const { from, to, left, right } = typedBox();
    form.hidden = true;
    const box = { along_m: from / 1e6, across_mm: left / 1e3, length_mm: (to - from) / 1e3, width_mm: (right - left) / 1e3 };
    decide("resize", [current], { box });
  };
  const onCloth = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(picture.querySelector("svg").getScreenCTM().inverse());
    const [from, to, left, right] = current.shows;
    return { along: Math.min(Math.max(from + y, from, 0), to), across: Math.min(Math.max(left + x, left), right) };
  };
  picture.onpointerdown = (down) => {
    if (form.hidden || !current.shows) return;
    down.preventDefault();
    picture.setPointerCapture(down.pointerId);
    const start = onCloth(down);
    picture.onpointermove = (move) => {
      const end = onCloth(move);
      const [[from, to], [left, right]] = ["along", "across"].map((way) => [start[way], end[way]].sort((a, b) => a - b));
      showBox({ from, to, left, right });
      outlineBox({ from, to, left, right });
    };
  };
  picture.onlostpointercapture = () => (picture.onpointermove = null);
}

const COMMANDS = {
  rename: (button) => decide("rename", [current], { flaw_class: button.value }),
  other: () => byId("other").showModal(),
  alike: showAlike,
  box: fixBox,
  "leave-box": leaveBox,
  undo,
  next: () => goTo((following()[0] ?? current)?.id),
  previous: () => goTo((following().at(-1) ?? current)?.id),
  queue: (button) => {
    queueName = button.value;
    goTo(null);
  },
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-does]");
  if (button) (COMMANDS[button.dataset.does] ?? (() => decide(button.dataset.does, [current])))(button);
});

byId("other").querySelector("form").onsubmit = ({ target }) => decide("rename", [current], { flaw_class: target.flaw_class.value });
byId("alike").querySelector("[name=lane]").onchange = showAlike;
listenToTheBox();
addEventListener("beforeunload", (event) => pending.some((review) => !answeredReviews.has(review)) && event.preventDefault());
document.addEventListener("refreshed", reread);
readFlaws();
goTo(new URLSearchParams(location.hash.slice(1)).get("flaw"));
