// The calibration page's live picture, its figures, and the clicks that find a colour chart.
"use strict";

const PAUSE_MS = 250;
const GIVE_UP_MS = 10000;

const canvas = document.getElementById("picture");
const cornersField = document.querySelector("[name=corners]");
let frameWidth = 1;
let bestFocus = [0, 0, 0];

const say = (id, words) => (document.getElementById(id).textContent = words);
const clicked = () => cornersField.value.split(" ").filter(Boolean);

async function draw({ jpeg, shape, target }) {
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(jpeg), (each) => each.charCodeAt(0))]));
  [canvas.width, canvas.height, frameWidth] = [picture.width, picture.height, shape[1]];
  const pen = canvas.getContext("2d");
  pen.drawImage(picture, 0, 0);
  const dots = (points, colour, radius) => {
    pen.fillStyle = colour;
    for (const [x, y] of points) {
      pen.beginPath();
      pen.arc((x * canvas.width) / frameWidth, (y * canvas.width) / frameWidth, radius * canvas.width, 0, 2 * Math.PI);
      pen.fill();
    }
  };
  dots(target?.seen ?? [], "#00d26a", 0.005);
  dots(clicked().map((pair) => pair.split(",")), "#ff2d95", 0.008);
}

function showFigures({ sight, advice, target }) {
  sight.focus.forEach((focus, side) => {
    bestFocus[side] = Math.max(bestFocus[side], focus);
    document.querySelectorAll("output[data-focus]")[side].value = focus.toFixed(2);
    document.querySelectorAll("meter[data-focus]")[side].value = focus / bestFocus[side] || 0;
  });
  say("level", sight.level.toFixed(0));
  say("clipped", `${(100 * sight.clipped_share).toFixed(1)}%`);
  say("along", sight.along_share.toFixed(2));
  say("corners", target ? `${target.seen.length} corners are in view.` : "The target is not in view.");
  const notices = advice.map((words) => Object.assign(document.createElement("p"), { className: "notice warn", textContent: words }));
  document.getElementById("advice").replaceChildren(...notices);
}

async function refresh() {
  const response = await fetch(canvas.dataset.look, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const { look, trouble } = await response.json();
  if (look) await draw(look).then(() => showFigures(look));
  say("no-picture", `There is no fresh picture${trouble ? `: ${trouble}` : " yet"}.`);
  document.getElementById("no-picture").hidden = !(canvas.hidden = !look);
}

async function keepFresh() {
  if (!document.hidden) document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  setTimeout(keepFresh, PAUSE_MS);
}

canvas.addEventListener("click", ({ offsetX, offsetY }) => {
  const point = [offsetX, offsetY].map((each) => Math.round((each * frameWidth) / canvas.clientWidth));
  cornersField.value = [...(clicked().length < 4 ? clicked() : []), point.join(",")].join(" ");
});
document.getElementById("reset").addEventListener("click", () => (bestFocus = [0, 0, 0]));
keepFresh();
