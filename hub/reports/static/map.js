// Moving about the map: by dragging, pinching, the wheel and the keys.
"use strict";

const SHORTEST_VIEW_UM = 50000;
const CLICK_REACH_PX = 14;
const LEAST_DRAG_PX = 5;

class RollMap {
  // `onView` is called when another stretch comes into view; `onPick`, with a flaw that was clicked.
  constructor(canvas, { onView = () => {}, onPick, hasCharts = true }) {
    Object.assign(this, { canvas, onView, onPick, hasCharts });
    // Null while the whole roll is shown, so that the view grows with a live roll.
    this.zoomed = null;
    this.listenToPointers();
    this.listenToKeys();
    new ResizeObserver(() => this.roll && this.show(this.roll, this.flaws)).observe(canvas);
  }

  // `flaws` are those of the roll's that are to be drawn.
  show(roll, flaws) {
    Object.assign(this, { roll, flaws, painter: new Painter(this.canvas, roll, flaws, this.hasCharts) });
    this.paint();
  }

  paint() {
    this.painter.paint(this.view, [0, this.whole], this.picked);
  }

  get whole() {
    return Math.max(this.roll.length, SHORTEST_VIEW_UM);
  }

  get view() {
    return this.zoomed ?? [0, this.whole];
  }

  get span() {
    return this.view[1] - this.view[0];
  }

  get flawsInView() {
    this.painter.view = this.view;
    return this.painter.inView(this.flaws);
  }

  look(from, wantedSpan) {
    const span = Math.max(wantedSpan, SHORTEST_VIEW_UM);
    const start = Math.max(0, Math.min(from, this.whole - span));
    this.zoomed = span >= this.whole ? null : [start, start + span];
    // Pointers can move many times in one frame.
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.paint();
    });
    this.onView();
  }

  lookAt({ from, to }, leastSpan) {
    const span = Math.max(1.5 * (to - from), leastSpan);
    this.look((from + to - span) / 2, span);
  }

  zoom(factor, about = this.view[0] + this.span / 2) {
    const span = Math.max(this.span / factor, SHORTEST_VIEW_UM);
    this.look(about - ((about - this.view[0]) * span) / this.span, span);
  }

  alongAt(x, [from, to] = this.view) {
    const { left, width } = this.painter.plot;
    return from + ((x - left) / width) * (to - from);
  }

  flawAt(x, y) {
    let [nearest, least] = [null, Infinity];
    for (const flaw of this.flawsInView) {
      const box = this.painter.boxOf(flaw);
      const [dx, dy] = [Math.abs(x - box.x), Math.abs(y - box.y)];
      const inReach = dx <= box.width / 2 + CLICK_REACH_PX && dy <= box.height / 2 + CLICK_REACH_PX;
      if (inReach && Math.hypot(dx, dy) < least) [nearest, least] = [flaw, Math.hypot(dx, dy)];
    }
    return nearest;
  }

  listenToPointers() {
    const { canvas } = this;
    // For each finger that is down: where it is, and the place on the roll that it holds.
    const held = new Map();
    let onStrip = false;
    let moved = false;
    const follow = () => {
      const [one, other] = held.values();
      if (onStrip) return this.look(this.alongAt(one.x, [0, this.whole]) - this.span / 2, this.span);
      const { left, width } = this.painter.plot;
      const isPinch = other && Math.abs(other.x - one.x) > LEAST_DRAG_PX;
      const span = isPinch ? Math.abs(((other.along - one.along) / (other.x - one.x)) * width) : this.span;
      this.look(one.along - ((one.x - left) / width) * Math.max(span, SHORTEST_VIEW_UM), span);
    };
    canvas.addEventListener("pointerdown", ({ pointerId, offsetX, offsetY }) => {
      canvas.setPointerCapture(pointerId);
      held.set(pointerId, { x: offsetX, firstX: offsetX, along: this.alongAt(offsetX) });
      onStrip = offsetY >= this.painter.stripTop;
      moved = onStrip || held.size > 1;
      if (onStrip) follow();
    });
    canvas.addEventListener("pointermove", ({ pointerId, offsetX, offsetY }) => {
      const pointer = held.get(pointerId);
      if (pointer) {
        pointer.x = offsetX;
        if ((moved ||= Math.abs(offsetX - pointer.firstX) > LEAST_DRAG_PX)) follow();
        return;
      }
      const flaw = this.flawAt(offsetX, offsetY);
      canvas.style.cursor = flaw ? "pointer" : "";
      canvas.title = flaw ? `${flaw.name}, ${whereText(this.roll, flaw)}` : "";
    });
    canvas.addEventListener("lostpointercapture", ({ pointerId }) => held.delete(pointerId));
    canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const flaw = !moved && this.flawAt(offsetX, offsetY);
      if (flaw) this.onPick(flaw);
    });
    canvas.addEventListener("wheel", (event) => {
      const { deltaX, deltaY, offsetX } = event;
      // With the whole roll in view there is no further out, so let the page scroll on.
      if (!this.zoomed && deltaY > 0) return;
      event.preventDefault();
      if (Math.abs(deltaX) > Math.abs(deltaY)) this.look(this.alongAt(this.painter.plot.left + deltaX), this.span);
      else this.zoom(Math.exp(-deltaY / 400), this.alongAt(offsetX));
    }, { passive: false });
  }

  listenToKeys() {
    const move = (share) => () => this.look(this.view[0] + share * this.span, this.span);
    const zoom = (factor) => () => this.zoom(factor);
    const actions = {
      ArrowLeft: move(-0.25), ArrowRight: move(0.25), PageUp: move(-1), PageDown: move(1),
      Home: move(-Infinity), End: move(Infinity), "+": zoom(2), "=": zoom(2), "-": zoom(0.5),
    };
    this.canvas.addEventListener("keydown", (event) => {
      const action = actions[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
  }
}
