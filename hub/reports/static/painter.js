// Draws the map: the cloth from above with its start at the left, charts along it, and the whole roll below.
"use strict";

const CLOTH = "#f6f1e4";
const MISSED = "#9a6410";
const INDIGO = "#2f3f8f";
const MARGIN = { left: 84, right: 24, top: 12 };
const AXIS_PX = 30;
const CHART_PX = 44;
const CHART_GAP_PX = 14;
const STRIP_PX = 24;
// However long the roll, missed cloth never shrinks out of sight.
const NARROWEST_STRETCH_PX = 4;
// With more in view, shapes would only hide each other, so flaws become dots.
const MOST_SHAPES = 600;
const MOST_LABELS = 40;
// Noise in a steady width or shade must not fill its chart.
const LEAST_WIDTH_RANGE_UM = 20000;
const LEAST_SHADE_RANGE = 10;

// Round values between `low` and `high`, about `count` of them.
function ticks(low, high, count) {
  const rough = (high - low) / Math.max(count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const values = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++) values.push(+(index * step).toFixed(6));
  return values;
}

function rangeOf(values, leastSize) {
  const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const spare = Math.max(leastSize - (high - low), 0) / 2;
  return [low - spare, high + spare];
}

class Painter {
  constructor(canvas, roll, flaws, hasCharts) {
    Object.assign(this, { canvas, roll, flaws, pen: canvas.getContext("2d") });
    const across = [...roll.edges.flatMap((row) => row.slice(1)), ...roll.flaws.flatMap((f) => [f.left, f.right])];
    const [low, high] = across.length ? rangeOf(across, 1000) : [0, 1];
    this.across = [low - (high - low) * 0.04, high + (high - low) * 0.04];
    this.hasAcross = across.length > 0;
    // Changing the pen's colour costs more than drawing a dot.
    this.flawsByMark = new Map();
    for (const flaw of flaws) {
      const mark = markFor(flaw);
      (this.flawsByMark.get(mark) ?? this.flawsByMark.set(mark, []).get(mark)).push(flaw);
    }
    this.charts = hasCharts ? this.chartsOf(roll) : [];

    const { clientWidth: width, clientHeight: height } = canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this.pen, { font: `12px ${getComputedStyle(canvas).fontFamily}`, textBaseline: "middle" });
    this.stripTop = height - STRIP_PX - 4;
    const bottom = this.stripTop - this.charts.length * (CHART_PX + CHART_GAP_PX) - AXIS_PX - 4;
    this.plot = { ...MARGIN, width: width - MARGIN.left - MARGIN.right, height: bottom - MARGIN.top };
  }

  chartsOf(roll) {
    const charts = [{ title: `Points/${roll.scoredPer.name}` }];
    if (roll.edges.length) {
      const widths = roll.edges.map(([along, left, right]) => [along, right - left]);
      const text = (um) => acrossText(roll, roll.short.name === "mm" ? Math.round(um / 1000) * 1000 : um);
      charts.push({ title: "Width", lines: [widths], leastSize: LEAST_WIDTH_RANGE_UM, text });
    }
    const shades = Object.values(roll.shades);
    if (shades.length) {
      charts.push({ title: "Shade", lines: shades, leastSize: LEAST_SHADE_RANGE, text: (grey) => `grey ${Math.round(grey)}` });
    }
    for (const chart of charts.slice(1)) chart.range = rangeOf(chart.lines.flat().map((row) => row[1]), chart.leastSize);
    return charts;
  }

  xOf(along, [from, to] = this.view) {
    return this.plot.left + ((along - from) / (to - from)) * this.plot.width;
  }

  yOf(across) {
    const [low, high] = this.across;
    return this.plot.top + ((across - low) / (high - low)) * this.plot.height;
  }

  // The part of a flaw that is in view, in pixels, by its centre.
  boxOf(flaw) {
    const [x0, x1] = [this.xOf(Math.max(flaw.from, this.view[0])), this.xOf(Math.min(flaw.to, this.view[1]))];
    const [y0, y1] = [this.yOf(flaw.left), this.yOf(flaw.right)];
    return { x: (x0 + x1) / 2, y: (y0 + y1) / 2, width: x1 - x0, height: y1 - y0 };
  }

  inView(stretches) {
    const [first, last] = this.view;
    return stretches.filter(({ from, to }) => to >= first && from <= last);
  }

  // Rows that each hold until the next, as bands of whole pixels: far quicker than a line with thousands of corners.
  // A row narrower than a pixel still gets one, so that a brief loss of width shows.
  bands(rows, heightsOf) {
    const [from, to] = [this.view[0], Math.min(this.view[1], this.roll.length)];
    const bands = [];
    for (let index = Math.max(rows.findLastIndex((row) => row[0] <= from), 0); rows[index]?.[0] < to; index++) {
      const x = Math.round(this.xOf(Math.max(rows[index][0], from)));
      const end = Math.max(Math.round(this.xOf(Math.min(rows[index + 1]?.[0] ?? to, to))), x + 1);
      const [top, bottom] = heightsOf(rows[index]).map(Math.round);
      const last = bands.at(-1);
      if (last?.top === top && last.bottom === bottom) last.width = end - last.x;
      else bands.push({ x, width: end - x, top, bottom });
    }
    return bands;
  }

  paint(view, whole, picked) {
    const { pen, canvas, plot } = this;
    this.view = view;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    if (this.roll.length === 0 || plot.width <= 0) {
      this.label("No cloth has been reported for this roll.", canvas.clientWidth / 2, 60, "center");
      return;
    }
    this.paintCloth();
    this.paintUninspected();
    this.paintAxes();
    this.paintFlaws(picked);
    this.charts.forEach((chart, index) => {
      this.paintChart(chart, plot.top + plot.height + AXIS_PX + 4 + index * (CHART_PX + CHART_GAP_PX));
    });
    this.paintStrip(whole);
  }

  label(text, x, y, align, colour = SOFT) {
    Object.assign(this.pen, { fillStyle: colour, textAlign: align });
    this.pen.fillText(text, x, y);
  }

  paintCloth() {
    const { pen, roll } = this;
    const edges = roll.edges.length ? roll.edges : [[0, ...this.across]];
    const bands = this.bands(edges, ([, left, right]) => [this.yOf(left), this.yOf(right)]);
    pen.fillStyle = CLOTH;
    for (const { x, width, top, bottom } of bands) pen.fillRect(x, top, width, bottom - top);
    pen.fillStyle = "#b9ad8d";
    for (const { x, width, top, bottom } of bands) for (const y of [top - 1, bottom]) pen.fillRect(x, y, width, 1);
  }

  hatch(pen, stretch, view, top, height) {
    const from = this.xOf(Math.max(stretch.from, view[0]), view);
    const width = Math.max(this.xOf(Math.min(stretch.to, view[1]), view) - from, NARROWEST_STRETCH_PX);
    const x = Math.min(from, this.plot.left + this.plot.width - width);
    Object.assign(pen, { fillStyle: (this.hatching ??= this.makeHatching()), strokeStyle: MISSED, lineWidth: 1 });
    pen.fillRect(x, top, width, height);
    pen.strokeRect(x, top, width, height);
    return { x, width };
  }

  makeHatching() {
    const tile = element("canvas", { width: 8, height: 8 }).getContext("2d");
    Object.assign(tile, { fillStyle: "#fbe3ae", strokeStyle: MISSED, lineWidth: 1.3 });
    tile.fillRect(0, 0, 8, 8);
    tile.stroke(new Path2D("M-1 9L9-1M-1 1L1-1M7 9L9 7"));
    return this.pen.createPattern(tile.canvas, "repeat");
  }

  paintUninspected() {
    const { pen, plot } = this;
    for (const stretch of this.inView(this.roll.uninspected)) {
      const { x, width } = this.hatch(pen, stretch, this.view, plot.top, plot.height);
      const fits = (text) => width > 80 && pen.measureText(text).width + 24 < width;
      const text = [`Not inspected: ${stretch.reason}`, "Not inspected"].find(fits);
      if (!text) continue;
      const textWidth = pen.measureText(text).width + 16;
      pen.fillStyle = "#fff";
      pen.fillRect(x + (width - textWidth) / 2, plot.top + 16, textWidth, 24);
      this.label(text, x + width / 2, plot.top + 28, "center", INK);
    }
  }

  paintAxes() {
    const { pen, plot } = this;
    const { long, short } = this.roll;
    const rule = (...box) => {
      pen.fillStyle = "#1c223314";
      pen.fillRect(...box);
    };
    for (const along of ticks(...this.view.map((um) => um / long.um), plot.width / 90)) {
      const x = this.xOf(along * long.um);
      rule(Math.round(x), plot.top, 1, plot.height + 5);
      this.label(`${along} ${long.name}`, x, plot.top + plot.height + 16, "center");
    }
    for (const across of this.hasAcross ? ticks(...this.across.map((um) => um / short.um), plot.height / 45) : []) {
      const y = this.yOf(across * short.um);
      rule(plot.left - 5, Math.round(y), plot.width + 5, 1);
      this.label(`${across} ${short.name}`, plot.left - 10, y, "right");
    }
  }

  paintFlaws(picked) {
    const { pen } = this;
    const groups = [...this.flawsByMark].map(([mark, flaws]) => [mark, this.inView(flaws)]);
    const count = groups.reduce((sum, [, flaws]) => sum + flaws.length, 0);
    for (const [mark, flaws] of groups) {
      if (count > MOST_SHAPES) this.paintDots(mark, flaws);
      else for (const flaw of flaws) this.paintShape(mark, flaw, count <= MOST_LABELS);
    }
    if (picked && this.inView([picked]).length) {
      const { x, y } = this.boxOf(picked);
      Object.assign(pen, { strokeStyle: INDIGO, lineWidth: 2.5 });
      pen.beginPath();
      pen.arc(x, y, 14, 0, 2 * Math.PI);
      pen.stroke();
    }
  }

  fillAround({ x, y, width, height }, leastPx) {
    const [across, down] = [Math.round(Math.max(width, leastPx)), Math.round(Math.max(height, leastPx))];
    this.pen.fillRect(Math.round(x - across / 2), Math.round(y - down / 2), across, down);
  }

  paintDots(mark, flaws) {
    this.pen.fillStyle = mark.ink;
    for (const flaw of flaws) this.fillAround(this.boxOf(flaw), 2 + Math.min(flaw.points, 4) / 2);
  }

  paintShape(mark, flaw, hasLabel) {
    const box = this.boxOf(flaw);
    if (Math.max(box.width, box.height) > 10) {
      this.pen.fillStyle = `${mark.ink}80`;
      this.fillAround(box, 3);
    }
    const size = 14 + 2.5 * Math.min(flaw.points, 4);
    this.pen.drawImage(this.spriteOf(mark), box.x - size / 2, box.y - size / 2, size, size);
    if (hasLabel && flaw.points) this.label(flaw.points, box.x + size / 2 + 1, box.y + 1, "left", INK);
  }

  spriteOf(mark) {
    if (!mark.sprite) {
      const pen = element("canvas", { width: 48, height: 48 }).getContext("2d");
      pen.setTransform(3, 0, 0, 3, 24, 24);
      Object.assign(pen, { fillStyle: mark.fill, strokeStyle: mark.stroke, lineWidth: 1.3 });
      pen.fill(new Path2D(mark.shape));
      pen.stroke(new Path2D(mark.shape));
      mark.sprite = pen.canvas;
    }
    return mark.sprite;
  }

  paintChart({ title, lines, range, text }, top) {
    const { pen, plot } = this;
    pen.fillStyle = "#f4f5f8";
    pen.fillRect(plot.left, top, plot.width, CHART_PX);
    const [low, high] = lines ? range.map(text) : [0, 4];
    this.label(high, plot.left - 10, top + 6, "right");
    this.label(title, plot.left - 10, top + CHART_PX / 2, "right", INK);
    this.label(low, plot.left - 10, top + CHART_PX - 6, "right");
    if (lines) for (const rows of lines) this.paintLine(rows, range, top);
    else this.paintPoints(top);
    for (const stretch of this.inView(this.roll.uninspected)) this.hatch(pen, stretch, this.view, top, CHART_PX);
  }

  paintLine(rows, [low, high], top) {
    const { pen } = this;
    const yOf = (value) => top + 2 + (1 - (value - low) / (high - low)) * (CHART_PX - 6);
    const bands = this.bands(rows, ([, value]) => [yOf(value)]);
    pen.fillStyle = INDIGO;
    bands.forEach(({ x, width, top: y }, index) => {
      pen.fillRect(x, y, width, 2);
      const rise = index ? bands[index - 1].top - y : 0;
      if (Math.abs(rise) > 2) pen.fillRect(x, Math.min(y, y + rise), 1, Math.abs(rise) + 2);
    });
  }

  // Where a bar stands for several metres, it is their mean.
  paintPoints(top) {
    const { pen, plot, view } = this;
    const { um } = this.roll.scoredPer;
    const perBar = Math.ceil((4 * (view[1] - view[0])) / um / plot.width);
    const bars = new Map();
    for (const [unit, points] of this.roll.points) {
      const bar = Math.floor(unit / perBar);
      if ((bar + 1) * perBar * um > view[0] && bar * perBar * um < view[1]) bars.set(bar, (bars.get(bar) ?? 0) + points);
    }
    pen.fillStyle = INDIGO;
    for (const [bar, points] of bars) {
      const from = Math.round(this.xOf(Math.max(bar * perBar * um, view[0])));
      const to = Math.round(this.xOf(Math.min((bar + 1) * perBar * um, view[1])));
      const height = Math.ceil((points / perBar / 4) * CHART_PX);
      pen.fillRect(from, top + CHART_PX - height, Math.max(to - from - 1, 1), height);
    }
  }

  paintStrip(whole) {
    const { pen, plot, stripTop } = this;
    this.strip ??= this.makeStrip(whole);
    pen.drawImage(this.strip, 0, stripTop);
    const [from, to] = this.view.map((along) => this.xOf(along, whole));
    const isZoomed = to - from < plot.width - 1;
    Object.assign(pen, { strokeStyle: isZoomed ? INDIGO : "#b9ad8d", lineWidth: isZoomed ? 2.5 : 1 });
    pen.strokeRect(from, stripTop, Math.max(to - from, 2), STRIP_PX);
    this.label("Whole roll", plot.left - 10, stripTop + STRIP_PX / 2, "right", INK);
  }

  makeStrip(whole) {
    const pen = element("canvas", { width: this.canvas.clientWidth, height: STRIP_PX }).getContext("2d");
    pen.fillStyle = CLOTH;
    pen.fillRect(this.plot.left, 0, this.plot.width, STRIP_PX);
    // The more flaws there are, the fainter each, so that the worst stretches still stand out.
    Object.assign(pen, { fillStyle: INK, globalAlpha: Math.max(Math.min(400 / this.flaws.length, 1), 0.05) });
    for (const { from, to } of this.flaws) {
      const x = this.xOf(from, whole);
      pen.fillRect(x, 7, Math.max(this.xOf(to, whole) - x, 1.5), STRIP_PX - 14);
    }
    pen.globalAlpha = 1;
    for (const stretch of this.roll.uninspected) this.hatch(pen, stretch, whole, 0, STRIP_PX);
    return pen.canvas;
  }
}
