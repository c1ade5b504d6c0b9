// Ties a roll's page together: the map, its legend, and a card for each defect in view.
"use strict";

const CARDS_AT_ONCE = 60;
const RETRY_PHOTO_MS = 3000;

const byId = (id) => document.getElementById(id);
const rollMap = new RollMap(byId("map"), { onView: showCards, onPick: showDetail });
let mostCards = CARDS_AT_ONCE;
// Cards by their content, so that an update leaves unchanged ones, and their photos, alone.
let cards = new Map();

// Children that are strings become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function icon({ shape, fill, stroke }) {
  const svg = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const picture = svg("svg", { class: "mark", viewBox: "-8 -8 16 16", "aria-hidden": true });
  picture.append(svg("path", { d: shape, fill, stroke, "stroke-width": 1.3 }));
  return picture;
}

function photoOf(defect) {
  if (!defect.photo) return element("span", { className: "photo" }, "No photo");
  const photo = element("img", { className: "photo", src: defect.photo, alt: `Photo of ${defect.name}` });
  // Photos travel apart from results, and may come later.
  photo.onerror = () => setTimeout(() => photo.isConnected && (photo.src = defect.photo), RETRY_PHOTO_MS);
  return photo;
}

function factsOf(defect, ...more) {
  const name = element("strong", {}, icon(markOf(defect.name)), defect.name);
  const lines = [defect.where, defect.size, defect.note, ...more].filter(Boolean);
  return element(
    "span",
    { className: "facts" },
    element("span", {}, name, element("span", {}, defect.points)),
    ...lines.map((line) => element("small", {}, line)),
  );
}

function showDetail(defect) {
  const dialog = byId("detail");
  const button = (text, onclick) => element("button", { type: "button", onclick }, text);
  const showOnMap = () => {
    dialog.close();
    const span = Math.max(2 * (defect.to - defect.from), Math.min(1, rollMap.whole / 4));
    rollMap.look((defect.from + defect.to - span) / 2, span);
    rollMap.canvas.focus();
  };
  const tools = [button("Show on the map", showOnMap), button("Close", () => dialog.close())];
  dialog.replaceChildren(
    photoOf(defect),
    factsOf(defect, `frame ${defect.frame}`),
    element("div", { className: "tools" }, ...tools),
  );
  dialog.showModal();
}

function showCards() {
  const { defects } = rollMap.roll;
  const inView = defects.filter((defect) => rollMap.isInView(defect));
  const makeCard = (defect) =>
    element("button", { className: "card", onclick: () => showDetail(defect) }, photoOf(defect), factsOf(defect));
  cards = new Map(
    inView.slice(0, mostCards).map((defect) => {
      const key = JSON.stringify(defect);
      return [key, cards.get(key) ?? makeCard(defect)];
    }),
  );
  const [holder, wanted] = [byId("cards"), new Set(cards.values())];
  for (const card of [...holder.children]) if (!wanted.has(card)) card.remove();
  [...wanted].forEach((card, index) => {
    if (holder.children[index] !== card) holder.insertBefore(card, holder.children[index] ?? null);
  });

  byId("more").hidden = inView.length <= mostCards;
  byId("shown").textContent =
    defects.length === 0 ? "None found in the cloth that was inspected."
    : rollMap.zoomed ? `${inView.length} of ${defects.length} are in the stretch on the map.`
    : `${defects.length} on this roll, from its start.`;
}

function showLegend({ defects, uninspected }) {
  const counts = new Map();
  for (const { name } of defects) counts.set(name, (counts.get(name) ?? 0) + 1);
  const items = [...counts].map(([name, count]) => element("li", {}, icon(markOf(name)), `${name} (${count})`));
  if (uninspected.length) {
    const hatched = { shape: "M-7-7h14v14h-14zM-7 0L0-7M-7 7L7-7M0 7L7 0", fill: "#fbe3ae", stroke: MISSED };
    items.push(element("li", {}, icon(hatched), "not inspected"));
  }
  byId("legend").replaceChildren(...items);
}

function showRoll() {
  const roll = JSON.parse(byId("map-data").textContent);
  showLegend(roll);
  rollMap.show(roll);
  showCards();
}

byId("zoom-in").onclick = () => rollMap.zoom(2);
byId("zoom-out").onclick = () => rollMap.zoom(0.5);
byId("zoom-whole").onclick = () => rollMap.look(0, Infinity);
byId("more").onclick = () => {
  mostCards += CARDS_AT_ONCE;
  showCards();
};
byId("detail").onclick = ({ target, currentTarget }) => target === currentTarget && currentTarget.close();
document.addEventListener("refreshed", showRoll);
showRoll();
