// Keeps the notices and the running roll fresh, and leaves alone what is being typed.
let isTyping = false;
document.addEventListener("input", () => (isTyping = true));

async function refresh() {
  try {
    const answer = await fetch("/", { signal: AbortSignal.timeout(3000) });
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!fresh.getElementById("roll")) return location.assign("/");
    // A new roll brings its own article and colourway to the form.
    const running = (page) => page.querySelector("[name=running]").value;
    if (running(fresh) !== running(document) && !isTyping) return location.assign("/");
    for (const part of document.querySelectorAll("[data-live]")) {
      const now = fresh.getElementById(part.id);
      if (now.innerHTML !== part.innerHTML) part.replaceChildren(...now.childNodes);
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 300);

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

const { article, colourway } = document.getElementById("start").elements;
article.addEventListener("change", () => {
  colourway.value = "";
  colourway.setAttribute("list", `of ${article.value}`);
});
