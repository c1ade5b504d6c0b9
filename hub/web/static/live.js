// Keeps a page current: fetches it again and patches each element that is marked `data-live`.
"use strict";

const SHORTEST_PAUSE_MS = 1000;
const GIVE_UP_MS = 10000;

// In place, so that a click, the focus and a selection all survive an update.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName || shown.nodeType !== Node.ELEMENT_NODE) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  const [old, wanted] = [[...shown.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, index) => (old[index] ? patch(old[index], child) : shown.append(child)));
  for (const extra of old.slice(wanted.length)) extra.remove();
}

async function refresh() {
  // Nothing changes behind a form that is being filled in: a signer signs what the page showed.
  const isHeld = () => document.querySelector("dialog[open] form[method=post]");
  if (isHeld()) return;
  const headers = { "Rollsight-Shown": document.body.dataset.version };
  const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(GIVE_UP_MS) });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  if (response.status === 204) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (isHeld()) return;
  for (const shown of document.querySelectorAll("[data-live]")) patch(shown, fresh.getElementById(shown.id));
  document.body.dataset.version = fresh.body.dataset.version;
  document.dispatchEvent(new Event("refreshed"));
}

let refreshing = Promise.resolve();

// After any that is under way, so that an old answer never overwrites a new one. Resolves to whether it worked.
function refreshNow() {
  refreshing = refreshing.then(refresh).then(() => true, () => false);
  return refreshing.then((reached) => (document.getElementById("offline").hidden = reached));
}

async function keepFresh() {
  const began = performance.now();
  if (!document.hidden) await refreshNow();
  // A page that is slow to make is asked for less often.
  setTimeout(keepFresh, Math.min(Math.max(SHORTEST_PAUSE_MS, 4 * (performance.now() - began)), GIVE_UP_MS));
}

setTimeout(keepFresh, SHORTEST_PAUSE_MS);
