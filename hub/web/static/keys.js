// A key presses the button or link that names it, so the page itself lists every key.
"use strict";

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, select, textarea") || document.querySelector("dialog[open]");
  if (isTyping || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const named = (button) => button.getAttribute("aria-keyshortcuts").toLowerCase() === event.key.toLowerCase();
  const button = [...document.querySelectorAll("[aria-keyshortcuts]")].find(named);
  if (!button || button.closest("[hidden]")) return;
  event.preventDefault();
  // A key that is held down must not decide flaws that nobody has seen.
  if (!event.repeat || event.key.startsWith("Arrow")) button.click();
});
