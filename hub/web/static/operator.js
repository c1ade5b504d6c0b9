// The operator's page: the live picture, a barcode scanner, and suggestions for article and colourway.
"use strict";

const PICTURE_EVERY_MS = 400;
const PICTURE_TIMEOUT_MS = 4000;
const STALE_AFTER_S = 3;

const figure = document.getElementById("picture");

// Resolves to whether the picture is a fresh one.
async function drawPicture() {
  const response = await fetch(figure.dataset.source, { signal: AbortSignal.timeout(PICTURE_TIMEOUT_MS) });
  if (response.status !== 200) return false;
  const picture = await createImageBitmap(await response.blob());
  const canvas = Object.assign(figure.querySelector("canvas"), { width: picture.width, height: picture.height });
  canvas.getContext("2d").drawImage(picture, 0, 0);
  picture.close();
  return Number(response.headers.get("Age")) < STALE_AFTER_S;
}

async function keepPictureLive() {
  const isFresh = !document.hidden && (await drawPicture().catch(() => false));
  figure.classList.toggle("stale", !isFresh);
  setTimeout(keepPictureLive, PICTURE_EVERY_MS);
}

keepPictureLive();

// A photo can reach the hub a little after its flaw.
document.addEventListener("refreshed", () => {
  for (const image of document.querySelectorAll("#flaws img")) if (image.complete && !image.naturalWidth) image.src += "";
});

const start = document.getElementById("start");

// A scanner is a keyboard that types a code and then Enter.
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyped = /^\S$/u.test(key) && !event.ctrlKey && !event.metaKey && !event.altKey;
  if (start && isTyped && !target.closest("dialog, select")) start.showModal();
  if (key !== "Enter" || !target.matches("#start input")) return;
  // To the next field, so that no roll starts before its article has been seen.
  event.preventDefault();
  const stops = [...start.querySelectorAll(".field input, .primary")];
  const next = stops[stops.indexOf(target) + 1];
  next.focus();
  next.select?.();
});

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => {
    dialog.querySelector(".refusal")?.remove();
    dialog.querySelector("form").reset();
  });
}

async function itemsAt(address) {
  const response = await fetch(address).catch(() => null);
  return response?.ok ? (await response.json()).items : [];
}

function offer(listId, items) {
  document.getElementById(listId).replaceChildren(...items.map(({ name, description }) => new Option(description ?? "", name)));
}

async function suggest() {
  const { article } = start.querySelector("form").elements;
  const typed = article.value;
  const articles = await itemsAt(`/api/articles?${new URLSearchParams({ q: typed })}`);
  const chosen = articles.find(({ name }) => name.toLowerCase() === typed.trim().toLowerCase());
  const colourways = chosen ? await itemsAt(`/api/articles/${chosen.id}/colourways?limit=500`) : [];
  if (article.value !== typed) return;
  offer("articles", articles);
  offer("colourways", colourways);
}

start?.addEventListener("focusin", ({ target }) => target.list && suggest());
start?.addEventListener("input", ({ target }) => {
  if (target.name !== "article") return;
  // It was the last article's, and would be added to this one as a new colourway.
  target.form.elements.colourway.value = "";
  suggest();
});
