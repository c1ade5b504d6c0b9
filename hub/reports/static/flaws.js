// How a flaw looks and reads, wherever it is shown. `roll` is what map_data.py makes.
"use strict";

const INK = "#1c2233";
const SOFT = "#5a6175";
const RETRY_PHOTO_MS = 3000;
const PHOTO_TRIES = 20;

// Classes differ in shape as well as colour. The lists' lengths differ so that pairs repeat late.
const COLOURS = ["#c2410c", "#0b63ad", "#0b7a5b", "#a3358a", "#7a5c00", "#4338ca", "#0e7490"];
const SHAPES = [
  "M-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0",
  "M-5-5h10v10h-10z",
  "M0-6.5l6.5 11.5h-13z",
  "M0-7l7 7-7 7-7-7z",
  "M-2-6.5h4v4.5h4.5v4h-4.5v4.5h-4v-4.5h-4.5v-4h4.5z",
  "M0 6.5l6.5-11.5h-13z",
];
const SET_ASIDE_MARK = { shape: "M-4.5-4.5l9 9M4.5-4.5l-9 9", fill: "none", stroke: SOFT, ink: SOFT };
const marks = new Map([["unclassified", { shape: SHAPES[0], fill: "#fff", stroke: INK, ink: INK }]]);

function markOf(name) {
  if (!marks.has(name)) {
    const index = marks.size - 1;
    const ink = COLOURS[index % COLOURS.length];
    marks.set(name, { shape: SHAPES[index % SHAPES.length], fill: ink, stroke: "#fff", ink });
  }
  return marks.get(name);
}

// The usual classes look the same on every roll. Others take the next mark that is free.
["hole", "oil spot", "thread error", "fly yarn"].forEach(markOf);

const markFor = (flaw) => (flaw.stands ? markOf(flaw.name) : SET_ASIDE_MARK);
const byId = (id) => document.getElementById(id);
const readRoll = () => JSON.parse(byId("map-data").textContent);
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const alongText = (roll, um) => `${(um / roll.long.um).toFixed(2)} ${roll.long.name}`;
const acrossText = (roll, um) => `${+(um / roll.short.um).toFixed(roll.short.name === "in" ? 2 : 1)} ${roll.short.name}`;
const whereText = (roll, flaw) => `${alongText(roll, flaw.from)} along, ${acrossText(roll, flaw.left)} across`;
const sizeText = (roll, flaw) =>
  `${acrossText(roll, flaw.to - flaw.from)} long, ${acrossText(roll, flaw.right - flaw.left)} wide`;

function statusText({ status, origin, name, was }) {
  if (!status) return "";
  if (status === "unreviewed") return origin === "rejected" ? "Not counted by the machine" : "Not reviewed";
  if (status !== "confirmed") return { dismissed: "Dismissed", mended: "Mended", cut_out: "Cut out" }[status];
  return origin === "hand" ? "Added by hand" : was === name ? "Confirmed" : `Confirmed, renamed from ${was}`;
}

// Children that are strings become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function icon({ shape, fill, stroke }) {
  const path = svgElement("path", { d: shape, fill, stroke, "stroke-width": 1.3 });
  return svgElement("svg", { class: "mark", viewBox: "-8 -8 16 16", "aria-hidden": true }, path);
}

// The photo, with corner marks a little outside the flaw's box so that they hide none of it.
function photoOf(flaw) {
  if (!flaw.photo) return element("span", { className: "photo" }, flaw.origin === "hand" ? "Added by hand" : "No photo");
  const image = element("img", { src: flaw.photo, alt: `Photo of ${flaw.name}`, draggable: false });
  let tries = 0;
  // Photos travel apart from results, and may come later.
  image.onerror = () => {
    image.alt = "The photo is not at the hub";
    if (++tries < PHOTO_TRIES) setTimeout(() => image.isConnected && (image.src = flaw.photo), RETRY_PHOTO_MS);
  };
  const photo = element("span", { className: "photo" }, image);
  if (flaw.shows) {
    const [from, to, left, right] = flaw.shows;
    photo.append(svgElement("svg", { viewBox: `0 0 ${right - left} ${to - from}`, "aria-hidden": true }));
    outline(photo, flaw, flaw);
  }
  return photo;
}

function outline(photo, { shows: [from, to, left, right] }, box) {
  const gap = (to - from) / 80;
  const [x0, x1] = [Math.max(box.left - gap, left + gap) - left, Math.min(box.right + gap, right - gap) - left];
  const [y0, y1] = [Math.max(box.from - gap, from + gap) - from, Math.min(box.to + gap, to - gap) - from];
  const arm = Math.min(x1 - x0, y1 - y0, 14 * gap) / 3;
  const corner = (x, y, dx, dy) => `M${x + dx} ${y}H${x}v${dy}`;
  const d = corner(x0, y0, arm, arm) + corner(x1, y0, -arm, arm) + corner(x0, y1, arm, -arm) + corner(x1, y1, -arm, -arm);
  photo.querySelector("svg").replaceChildren(svgElement("path", { d }), svgElement("path", { d }));
}

function outgrowsItsPhoto({ shows, from, to, left, right }) {
  return shows && (to - from > 1.1 * (shows[1] - shows[0]) || right - left > 1.1 * (shows[3] - shows[2]));
}

function factsOf(roll, flaw, ...more) {
  const name = element("strong", {}, icon(markFor(flaw)), flaw.name);
  const points = element("span", {}, flaw.stands ? counted(flaw.points, "point") : "no points");
  const warning = outgrowsItsPhoto(flaw) && "The photo shows only part of it";
  const lines = [whereText(roll, flaw), sizeText(roll, flaw), warning, flaw.note, statusText(flaw), ...more].filter(Boolean);
  const said = lines.map((line) => element("small", {}, line));
  return element("span", { className: "facts" }, element("span", {}, name, points), ...said);
}

// Shows these in `holder`, leaving alone the elements, and so the photos and the focus, of those that stay.
function showEach(holder, items, make, keyOf = JSON.stringify) {
  const old = new Map([...holder.children].map((child) => [child.key, child]));
  const wanted = items.map((item) => old.get(keyOf(item)) ?? Object.assign(make(item), { key: keyOf(item) }));
  for (const child of old.values()) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, index) => {
    if (holder.children[index] !== child) holder.insertBefore(child, holder.children[index] ?? null);
  });
}
