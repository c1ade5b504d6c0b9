// Ties a roll's page together: the map, its filters, a card for each flaw in view, and an address for the spot.
"use strict";

const CARDS_AT_ONCE = 24;
// Cards and the address wait until the map has come to rest.
const SETTLE_MS = 150;
const UM_PER_M = 1e6;
const KINDS = {
  standing: (flaw) => flaw.stands,
  unreviewed: (flaw) => flaw.stands && flaw.status === "unreviewed",
  repaired: (flaw) => flaw.status === "mended" || flaw.status === "cut_out",
  dismissed: (flaw) => flaw.status === "dismissed",
  rejected: (flaw) => flaw.origin === "rejected" && flaw.status === "unreviewed",
  all: () => true,
};

let roll = readRoll();
let mostCards = CARDS_AT_ONCE;
let settling;
// The classes that were picked in the legend. With none, all are shown.
let classes = new Set();
const rollMap = new RollMap(byId("map"), { onView: settleSoon, onPick: showDetail });

function settleSoon() {
  clearTimeout(settling);
  settling = setTimeout(() => {
    showCards();
    writeAddress();
  }, SETTLE_MS);
}

function writeAddress() {
  const spot = new URLSearchParams([...classes].map((name) => ["class", name]));
  if (rollMap.zoomed) spot.set("at", rollMap.zoomed.map((um) => +(um / UM_PER_M).toFixed(3)).join("-"));
  for (const filter of [byId("kind"), byId("least")]) if (filter.selectedIndex > 0) spot.set(filter.id, filter.value);
  if (byId("detail").open) spot.set("flaw", rollMap.picked.id);
  history.replaceState(null, "", `${spot}` ? `#${spot}` : location.pathname + location.search);
}

function readAddress() {
  const spot = new URLSearchParams(location.hash.slice(1));
  const flaw = roll.flaws.find(({ id }) => id === spot.get("flaw"));
  if (flaw && !flaw.stands && !spot.has("kind")) spot.set("kind", "all");
  classes = new Set(spot.getAll("class"));
  for (const filter of [byId("kind"), byId("least")]) {
    filter.selectedIndex = Math.max([...filter.options].findIndex(({ value }) => value === spot.get(filter.id)), 0);
  }
  showRoll();
  const [from, to] = (spot.get("at") ?? "").split("-").map((metres) => parseFloat(metres) * UM_PER_M);
  if (to > from) rollMap.look(from, to - from);
  else if (from >= 0) rollMap.lookAt({ from, to: from }, 2 * roll.long.um);
  else if (flaw) rollMap.lookAt(flaw, 2 * roll.long.um);
  if (flaw) showDetail(flaw);
}

function showDetail(flaw) {
  const dialog = byId("detail");
  const button = (text, onclick) => element("button", { type: "button", onclick }, text);
  const showOnMap = () => {
    dialog.close();
    rollMap.lookAt(flaw, Math.min(roll.long.um, rollMap.whole / 4));
    rollMap.canvas.focus();
  };
  const tools = [button("Show on the map", showOnMap), button("Close", () => dialog.close())];
  const { review } = dialog.dataset;
  if (review) tools.unshift(element("a", { className: "button", href: `${review}#flaw=${flaw.id}` }, "Review"));
  const facts = factsOf(roll, flaw, flaw.frame && `Score ${flaw.score}, frame ${flaw.frame}`);
  dialog.replaceChildren(photoOf(flaw), facts, element("div", { className: "tools" }, ...tools));
  dialog.showModal();
  rollMap.picked = flaw;
  rollMap.paint();
  writeAddress();
}

function showCards() {
  const inView = rollMap.flawsInView;
  const makeCard = (flaw) =>
    element("button", { className: "card", onclick: () => showDetail(flaw) }, photoOf(flaw), factsOf(roll, flaw));
  showEach(byId("cards"), inView.slice(0, mostCards), makeCard);
  byId("more").hidden = inView.length <= mostCards;
  const isFiltered = classes.size || byId("kind").selectedIndex || byId("least").selectedIndex;
  const which = isFiltered ? `${rollMap.flaws.length} that pass the filters` : rollMap.flaws.length;
  byId("shown").textContent =
    rollMap.flaws.length === 0 ? (isFiltered ? "None passes the filters." : "None in the cloth that was inspected.")
    : rollMap.zoomed ? `${inView.length} of ${which} are in the stretch on the map.`
    : `${which} on this roll, from its start.`;
}

function showLegend(flaws) {
  const counts = new Map([...classes].map((name) => [name, 0]));
  for (const { name } of flaws) counts.set(name, (counts.get(name) ?? 0) + 1);
  const makeButton = (name) => {
    const onclick = () => {
      if (!classes.delete(name)) classes.add(name);
      filter();
    };
    return element("button", { type: "button", onclick }, icon(markOf(name)), `${name} `, element("small", {}));
  };
  showEach(byId("legend"), [...counts.keys()].sort(), makeButton, String);
  for (const button of byId("legend").children) {
    button.lastChild.textContent = counts.get(button.key);
    button.setAttribute("aria-pressed", classes.has(button.key));
  }
  byId("hatching").hidden = roll.uninspected.length === 0;
}

function showRoll() {
  const flaws = roll.flaws.filter((flaw) => KINDS[byId("kind").value](flaw) && flaw.points >= byId("least").value);
  showLegend(flaws);
  rollMap.show(roll, classes.size ? flaws.filter(({ name }) => classes.has(name)) : flaws);
  showCards();
}

function filter() {
  showRoll();
  writeAddress();
}

byId("kind").onchange = byId("least").onchange = filter;
byId("zoom-in").onclick = () => rollMap.zoom(2);
byId("zoom-out").onclick = () => rollMap.zoom(0.5);
byId("zoom-whole").onclick = () => rollMap.look(0, Infinity);
byId("go-to").onchange = ({ target: { valueAsNumber } }) => {
  const at = valueAsNumber * roll.long.um;
  if (at >= 0) rollMap.lookAt({ from: at, to: at }, Math.min(rollMap.span, 2 * roll.long.um));
};
// Browsers lend the clipboard only over HTTPS and on the hub's own machine. The address bar has the link too.
byId("copy-link").hidden = !navigator.clipboard;
byId("copy-link").onclick = async ({ target }) => {
  writeAddress();
  await navigator.clipboard.writeText(location.href);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy link"), 1500);
};
byId("more").onclick = () => {
  mostCards += CARDS_AT_ONCE;
  showCards();
};
byId("detail").onclick = ({ target, currentTarget }) => target === currentTarget && currentTarget.close();
byId("detail").onclose = writeAddress;
addEventListener("hashchange", () => {
  readAddress();
  rollMap.canvas.scrollIntoView({ block: "nearest" });
});
document.addEventListener("refreshed", () => {
  roll = readRoll();
  showRoll();
});
readAddress();
