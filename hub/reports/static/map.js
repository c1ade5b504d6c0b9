// The defect map: a roll from above, its start at the left. `roll` is what map_data.py makes.
"use strict";

const INK = "#1c2233";
const SOFT = "#5a6175";
const CLOTH = "#f6f1e4";
const MISSED = "#9a6410";
const MARGIN = { left: 74, right: 24, top: 12, bottom: 66 };
// The strip under the map, which shows the whole roll whatever the zoom.
const STRIP_PX = 22;
const SHORTEST_VIEW = 0.05;
const CLICK_REACH_PX = 14;
// However long the roll, missed cloth never shrinks out of sight.
const NARROWEST_STRETCH_PX = 4;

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
const marks = new Map([["unclassified", { shape: SHAPES[0], fill: "#fff", stroke: INK }]]);

function markOf(name) {
  if (!marks.has(name)) {
    const index = marks.size - 1;
    marks.set(name, { shape: SHAPES[index % SHAPES.length], fill: COLOURS[index % COLOURS.length], stroke: "#fff" });
  }
  return marks.get(name);
}

// The usual classes look the same on every roll. Others take the next mark that is free.
["hole", "oil spot", "thread error", "fly yarn"].forEach(markOf);

// Round values between `low` and `high`, about `count` of them.
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const values = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++) values.push(+(index * step).toFixed(6));
  return values;
}

class RollMap {
  // `onView` is called when another stretch comes into view; `onPick`, with a defect that was clicked.
  constructor(canvas, { onView, onPick }) {
    Object.assign(this, { canvas, onView, onPick, pen: canvas.getContext("2d") });
    // Null while the whole roll is shown, so that the view grows with a live roll.
    this.zoomed = null;
    this.listen();
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(roll) {
    this.roll = roll;
    const across = [...roll.edges.flatMap((row) => row.slice(1)), ...roll.defects.flatMap((d) => [d.left, d.right])];
    const low = across.reduce((a, b) => Math.min(a, b), across[0] ?? 0);
    const high = across.reduce((a, b) => Math.max(a, b), low + 1);
    this.across = [low - (high - low) * 0.04, high + (high - low) * 0.04];
    this.hasAcross = across.length > 0;
    this.draw();
  }

  get whole() {
    return Math.max(this.roll.length, SHORTEST_VIEW);
  }

  get view() {
    return this.zoomed ?? [0, this.whole];
  }

  get span() {
    return this.view[1] - this.view[0];
  }

  isInView({ from, to }) {
    return to >= this.view[0] && from <= this.view[1];
  }

  look(from, span) {
    const start = Math.max(0, Math.min(from, this.whole - span));
    this.zoomed = span >= this.whole ? null : [start, start + span];
    this.draw();
    this.onView();
  }

  zoom(factor, about = this.view[0] + this.span / 2) {
    const span = Math.max(this.span / factor, SHORTEST_VIEW);
    this.look(about - ((about - this.view[0]) * span) / this.span, span);
  }

  xOf(along, [from, to] = this.view) {
    return this.plot.left + ((along - from) / (to - from)) * this.plot.width;
  }

  alongAt(x, [from, to] = this.view) {
    return from + ((x - this.plot.left) / this.plot.width) * (to - from);
  }

  yOf(across) {
    const [low, high] = this.across;
    return this.plot.top + ((across - low) / (high - low)) * this.plot.height;
  }

  // The part of a defect that is in view, in pixels.
  boxOf(defect) {
    const x = this.xOf(Math.max(defect.from, this.view[0]));
    const y = this.yOf(defect.left);
    return { x, y, width: this.xOf(Math.min(defect.to, this.view[1])) - x, height: this.yOf(defect.right) - y };
  }

  defectAt(x, y) {
    let [nearest, least] = [null, Infinity];
    for (const defect of this.roll.defects.filter((each) => this.isInView(each))) {
      const box = this.boxOf(defect);
      const [dx, dy] = [Math.abs(x - box.x - box.width / 2), Math.abs(y - box.y - box.height / 2)];
      const inReach = dx <= box.width / 2 + CLICK_REACH_PX && dy <= box.height / 2 + CLICK_REACH_PX;
      if (inReach && Math.hypot(dx, dy) < least) [nearest, least] = [defect, Math.hypot(dx, dy)];
    }
    return nearest;
  }

  listen() {
    const { canvas } = this;
    let drag = null;
    const centreOn = (x) => this.look(this.alongAt(x, [0, this.whole]) - this.span / 2, this.span);
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = { x: event.offsetX, from: this.view[0], onStrip: event.offsetY >= this.stripTop, moved: false };
      if (drag.onStrip) centreOn(event.offsetX);
    });
    canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      if (!drag) {
        const defect = this.defectAt(offsetX, offsetY);
        canvas.style.cursor = defect ? "pointer" : "";
        canvas.title = defect ? `${defect.name}, ${defect.where}` : "";
      } else if (drag.onStrip) {
        centreOn(offsetX);
      } else if ((drag.moved ||= Math.abs(offsetX - drag.x) > 4)) {
        this.look(drag.from + this.alongAt(drag.x) - this.alongAt(offsetX), this.span);
      }
    });
    canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const defect = !this.wasDragged && this.defectAt(offsetX, offsetY);
      if (defect) this.onPick(defect);
    });
    canvas.addEventListener("lostpointercapture", () => {
      this.wasDragged = drag.moved || drag.onStrip;
      drag = null;
    });
    canvas.addEventListener("wheel", (event) => {
      // With the whole roll in view there is no further out, so let the page scroll on.
      if (!this.zoomed && event.deltaY > 0) return;
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), this.alongAt(event.offsetX));
    }, { passive: false });
    canvas.addEventListener("keydown", (event) => {
      const move = (share) => () => this.look(this.view[0] + share * this.span, this.span);
      const zoom = (factor) => () => this.zoom(factor);
      const action = { ArrowLeft: move(-0.25), ArrowRight: move(0.25), "+": zoom(2), "=": zoom(2), "-": zoom(0.5) }[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
  }

  draw() {
    const { canvas, pen } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
    this.plot = { ...MARGIN, width: width - MARGIN.left - MARGIN.right, height: height - MARGIN.top - MARGIN.bottom };
    this.stripTop = height - STRIP_PX - 4;
    if (this.roll.length === 0) {
      this.label("No cloth has been reported for this roll.", width / 2, height / 2, "center");
      return;
    }
    pen.save();
    pen.beginPath();
    pen.rect(this.plot.left, this.plot.top, this.plot.width, this.plot.height);
    pen.clip();
    this.drawCloth();
    this.drawUninspected();
    pen.restore();
    this.drawAxes();
    this.drawDefects();
    this.drawStrip();
  }

  label(text, x, y, align, colour = SOFT) {
    Object.assign(this.pen, { fillStyle: colour, textAlign: align });
    this.pen.fillText(text, x, y);
  }

  drawCloth() {
    const { pen, roll } = this;
    const edges = roll.edges.length ? roll.edges : [[0, ...this.across], [roll.length, ...this.across]];
    pen.beginPath();
    for (const [along, left] of edges) pen.lineTo(this.xOf(along), this.yOf(left));
    for (const [along, , right] of [...edges].reverse()) pen.lineTo(this.xOf(along), this.yOf(right));
    pen.closePath();
    Object.assign(pen, { fillStyle: CLOTH, strokeStyle: "#b9ad8d" });
    pen.fill();
    pen.stroke();
  }

  hatch(stretch, view, top, height) {
    const { pen } = this;
    const from = this.xOf(Math.max(stretch.from, view[0]), view);
    const width = Math.max(this.xOf(Math.min(stretch.to, view[1]), view) - from, NARROWEST_STRETCH_PX);
    const x = Math.min(from, this.plot.left + this.plot.width - width);
    Object.assign(pen, { fillStyle: (this.hatching ??= this.makeHatching()), strokeStyle: MISSED });
    pen.fillRect(x, top, width, height);
    pen.strokeRect(x, top, width, height);
    return { x, width };
  }

  makeHatching() {
    const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 }).getContext("2d");
    Object.assign(tile, { fillStyle: "#fbe3ae", strokeStyle: MISSED, lineWidth: 1.3 });
    tile.fillRect(0, 0, 8, 8);
    tile.stroke(new Path2D("M-1 9L9-1M-1 1L1-1M7 9L9 7"));
    return this.pen.createPattern(tile.canvas, "repeat");
  }

  drawUninspected() {
    const { pen, plot } = this;
    for (const stretch of this.roll.uninspected.filter((each) => this.isInView(each))) {
      const { x, width } = this.hatch(stretch, this.view, plot.top, plot.height);
      const fits = (text) => pen.measureText(text).width + 24 < width;
      const text = [`Not inspected: ${stretch.reason}`, "Not inspected"].find(fits);
      if (!text) continue;
      const textWidth = pen.measureText(text).width + 16;
      pen.fillStyle = "#fff";
      pen.fillRect(x + (width - textWidth) / 2, plot.top + 16, textWidth, 24);
      this.label(text, x + width / 2, plot.top + 28, "center", INK);
    }
  }

  drawAxes() {
    const { pen, plot, roll } = this;
    const rule = (...box) => {
      pen.fillStyle = "#1c223314";
      pen.fillRect(...box);
    };
    for (const along of ticks(...this.view, plot.width / 90)) {
      rule(Math.round(this.xOf(along)), plot.top, 1, plot.height + 5);
      this.label(`${along} ${roll.longUnit}`, this.xOf(along), plot.top + plot.height + 16, "center");
    }
    for (const across of this.hasAcross ? ticks(...this.across, 6) : []) {
      rule(plot.left - 5, Math.round(this.yOf(across)), plot.width + 5, 1);
      this.label(`${across} ${roll.shortUnit}`, plot.left - 10, this.yOf(across), "right");
    }
  }

  drawDefects() {
    const { pen } = this;
    for (const defect of this.roll.defects.filter((each) => this.isInView(each))) {
      const mark = markOf(defect.name);
      const box = this.boxOf(defect);
      const [width, height] = [Math.max(box.width, 3), Math.max(box.height, 3)];
      pen.save();
      pen.translate(box.x + box.width / 2, box.y + box.height / 2);
      Object.assign(pen, { fillStyle: mark.stroke === INK ? INK : mark.fill, globalAlpha: 0.55 });
      pen.fillRect(-width / 2, -height / 2, width, height);
      Object.assign(pen, { fillStyle: mark.fill, strokeStyle: mark.stroke, globalAlpha: 1, lineWidth: 1.3 });
      mark.path ??= new Path2D(mark.shape);
      pen.fill(mark.path);
      pen.stroke(mark.path);
      pen.restore();
    }
  }

  drawStrip() {
    const { pen, plot, roll, stripTop } = this;
    const whole = [0, this.whole];
    pen.fillStyle = CLOTH;
    pen.fillRect(plot.left, stripTop, plot.width, STRIP_PX);
    for (const stretch of roll.uninspected) this.hatch(stretch, whole, stripTop, STRIP_PX);
    pen.fillStyle = INK;
    for (const { from, to } of roll.defects) {
      const x = this.xOf(from, whole);
      pen.fillRect(x, stripTop + 7, Math.max(this.xOf(to, whole) - x, 1.5), STRIP_PX - 14);
    }
    const [from, to] = this.view.map((along) => this.xOf(along, whole));
    Object.assign(pen, { strokeStyle: "#2f3f8f", lineWidth: this.zoomed ? 2.5 : 1 });
    pen.strokeRect(from, stripTop, Math.max(to - from, 2), STRIP_PX);
    this.label("All", plot.left - 10, stripTop + STRIP_PX / 2, "right");
  }
}
