// What every page's forms can ask for with an attribute.
"use strict";

// A refusal shows in the form itself, and what was typed stays. The page of the refusal marks it `#cause`.
async function sendInPlace(form, submitter) {
  const fields = new FormData(form, submitter);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  form.setAttribute("aria-busy", true);
  const response = await fetch(address, { method: "POST", body }).catch(() => null);
  form.removeAttribute("aria-busy");
  if (response?.status === 401) return location.reload();
  if (response?.ok) return response.url === location.href.split("#")[0] ? location.reload() : location.assign(response.url);
  const answer = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
  form.querySelector(".refusal")?.remove();
  const notice = Object.assign(document.createElement("p"), { className: "notice fail refusal", role: "alert" });
  notice.textContent = answer.getElementById("cause")?.textContent ?? "The hub did not answer. Try again.";
  form.prepend(notice);
  notice.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.hasAttribute("aria-busy") || (question && !confirm(question))) return event.preventDefault();
  if (!form.hasAttribute("data-in-place") || ["dialog", "get"].includes(submitter?.formMethod)) return;
  event.preventDefault();
  sendInPlace(form, submitter);
});

document.addEventListener("change", ({ target }) => target.hasAttribute("data-submits") && target.form.requestSubmit());

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  if (target.closest("[data-closes]")) target.closest("dialog").close();
});
