// A piece's page. Each decision loads the next page.
"use strict";

// Until that has come, a further key would decide the same flaw again.
let isLeaving = false;
document.addEventListener("submit", (event) => (isLeaving ? event.preventDefault() : (isLeaving = true)));
addEventListener("pageshow", () => (isLeaving = false));

document.getElementById("plain")?.addEventListener("click", ({ currentTarget: button }) => {
  button.ariaPressed = button.ariaPressed !== "true";
});
