#import "common.typ": *

#let ink = rgb("#1c2233")
#let soft = rgb("#5a6175")
#let rule = 0.5pt + rgb("#cfd3de")
#let amber = rgb("#8a5300")
#let tone = (pass: rgb("#17663a"), fail: rgb("#a8201a"), incomplete: amber).at(words.verdict)
#let hatching = tiling(size: (4pt, 4pt), {
  place(rect(width: 4pt, height: 4pt, fill: rgb("#fff1d6")))
  for x in (-4pt, 0pt, 4pt) { place(line(start: (x, 4pt), end: (x + 4pt, 0pt), stroke: 0.6pt + amber)) }
})
#let quiet(body) = text(size: 7.5pt, fill: soft, body)

#set document(title: "Inspection report, roll " + words.number, date: datetime.today())
#set text(font: fonts, size: 9pt, fill: ink, number-width: "tabular")
#set page(
  paper: words.page_size,
  margin: (x: 16mm, top: 16mm, bottom: 22mm),
  footer: context quiet(grid(
    columns: (1fr, auto),
    column-gutter: 12pt,
    [Roll #name(words.number) · *#upper(words.verdict), #if words.signed [signed off] else [PROVISIONAL]*],
    [rollsight · #words.made_at · page #counter(page).display("1 of 1", both: true)],
  )),
)
#show heading: set text(size: 11pt)
#show heading: set block(above: 16pt, below: 8pt)
#set table(stroke: (x, y) => (bottom: rule), inset: (x: 5pt, y: 4pt))
#show table: set text(size: 8pt)
#let head(..titles) = table.header(..titles.pos().map(quiet))

#grid(
  columns: (1fr, auto),
  column-gutter: 16pt,
  align: horizon,
  stack(
    spacing: 9pt,
    quiet(text(tracking: 1pt)[INSPECTION REPORT]),
    text(size: if words.number.len() > 40 { 12pt } else { 22pt }, weight: "bold")[Roll #name(words.number)],
  ),
  box(stroke: 1.5pt + tone, radius: 4pt, inset: (x: 14pt, y: 9pt), align(center, stack(
    spacing: 6pt,
    text(size: 18pt, weight: "bold", fill: tone, upper(words.verdict)),
    text(size: 7.5pt, weight: "bold", tracking: 1pt, if words.signed [SIGNED OFF] else [PROVISIONAL]),
  ))),
)

#block(width: 100%, inset: 9pt, radius: 3pt, fill: rgb(if words.signed { "#f1f3f7" } else { "#fff6e3" }), {
  strong(words.standing)
  for caution in words.cautions [\ #caution]
  if unprintable != none [\ #unprintable]
})

#grid(
  columns: (1fr,) * 4,
  gutter: 11pt,
  ..words.details.pairs().map(((key, value)) => stack(spacing: 5pt, quiet(key), name(value))),
)

#block(width: 100%, stroke: (y: rule), inset: (y: 10pt), stack(
  dir: ltr,
  spacing: 1fr,
  ..words.figures.pairs().map(((key, value)) => stack(spacing: 7pt, quiet(key), text(13pt, strong(value)))),
))

// Shapes, so that a photocopy tells the points apart.
#let mark(points, size: 5pt) = box(width: size, height: size, (
  circle(width: size, stroke: 0.5pt + soft, fill: white),
  circle(width: size, fill: rgb("#2f3f8f")),
  polygon(fill: rgb("#00707a"), (0pt, size), (size / 2, 0pt), (size, size)),
  square(size: size, fill: rgb("#b45f06")),
  polygon(fill: rgb("#a8201a"), (-0.15 * size, size / 2), (size / 2, -0.15 * size), (1.15 * size, size / 2), (size / 2, 1.15 * size)),
).at(calc.min(points, 4)))
#let mark-size = if words.defect_count > 600 { 2pt } else { 5pt }

#let strip(drawn) = block(breakable: false, width: 100%, height: 25mm, below: 2mm, {
  let height = 20mm
  let across(share) = 1.5mm + share * (height - 3mm)
  place(rect(width: drawn.cloth * 100%, height: height, fill: rgb("#f6f7fa"), stroke: rule))
  for (at, label) in drawn.ticks {
    place(dx: at * 100%, line(angle: 90deg, length: height + 1mm, stroke: rule))
    place(dx: at * 100% - 10mm, dy: height + 1.8mm, box(width: 20mm, align(center, text(6.5pt, soft, label))))
  }
  for (from, to) in drawn.uninspected {
    let width = (to - from) * 100%
    place(dx: from * 100%, rect(width: width, height: height, fill: hatching, stroke: 0.6pt + amber))
  }
  for flaw in drawn.marks {
    let (x, y) = (flaw.from * 100%, across((flaw.left + flaw.right) / 2))
    place(dx: x, dy: across(flaw.left), rect(
      width: (flaw.to - flaw.from) * 100%,
      height: across(flaw.right) - across(flaw.left),
      fill: ink,
      stroke: 0.7pt + ink,
    ))
    place(dx: x - mark-size / 2, dy: y - mark-size / 2, mark(flaw.points, size: mark-size))
  }
  for flaw in drawn.marks.filter(flaw => flaw.label != none) {
    let y = across((flaw.left + flaw.right) / 2)
    place(dx: flaw.from * 100% + 3pt, dy: y - 7pt, box(fill: white, outset: 0.6pt, text(6pt, strong(flaw.label))))
  }
})

= Defect map
#for drawn in words.strips { strip(drawn) }
#quiet({
  for (points, label) in ("no points", "1 point", "2 points", "3 points", "4 or more").enumerate() [
    #mark(points) #label #h(7pt)
  ]
  [#box(width: 12pt, height: 6pt, fill: hatching, stroke: 0.6pt + amber) uninspected]
  linebreak()
  [From the roll's start, left edge on top. Numbered defects have photos.]
})

= Not inspected
#if words.uninspected.len() == 0 [The whole length shown was inspected.] else {
  block(sticky: true)[Flaws in these stretches may have gone unseen. They do not count in the graded length.]
  table(columns: (22mm, 22mm, 1fr), align: (right, right, left), head[From][To][Why], ..words.uninspected.flatten())
}

= Measures
#table(
  columns: (1fr, 24mm, 22mm, 34mm, 22mm),
  align: (left, right, right, left, left),
  head[Measure][Worst][At][Allowed][Result],
  ..words.measures.flatten(),
)
#if words.unmeasured != "" { quiet[Not measured: #words.unmeasured.] }

#if words.classes.len() > 0 [
  = By class
  #table(
    columns: (1fr, 22mm, 22mm),
    align: (left, right, right),
    head[Class][Defects][Points],
    ..words.classes.map(((class, count, points)) => (name(class), count, points)).flatten(),
  )
]

#if words.photos.len() > 0 [
  = Photos #h(6pt) #quiet(text(weight: "regular", words.photos_note))
  #grid(columns: (1fr,) * 6, column-gutter: 7pt, row-gutter: 10pt, ..words.photos.map(photo => block(
    breakable: false,
    stack(
      spacing: 5pt,
      box(fill: rgb("#f1f3f7"), image(photo.file, width: 100%, height: 27.5mm, fit: "contain")),
      text(7.5pt)[*#photo.number* #name(photo.name)],
      quiet(photo.caption),
    ),
  )))
]

= Every point #h(6pt) #quiet(text(weight: "regular", words.defects_note))
#if words.defects.len() == 0 [No defects were found in the cloth that was inspected.] else {
  let is-short = words.defects.len() <= 12
  show table: block.with(breakable: not is-short, sticky: is-short)
  table(
    columns: (10mm, 20mm, 19mm, 1fr, 19mm, 19mm, 12mm, 1fr),
    align: (right, right, right, left, right, right, right, left),
    head[No.][Along][Across][Class][Length][Width][Points][Note],
    ..words.defects.map(row => (..row.slice(0, 3), name(row.at(3)), ..row.slice(4))).flatten(),
  )
}

#block(above: 12pt, quiet(words.rules))
