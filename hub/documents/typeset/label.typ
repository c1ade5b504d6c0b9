// Black only, for a thermal printer.
#import "common.typ": *

#set document(title: "Label, roll " + words.number, date: datetime.today())
#set text(font: fonts, size: 8pt)
#set par(leading: 0.55em, spacing: 0.7em)
#set page(width: 100mm, height: 75mm, margin: 4mm)

// The largest type in which it all fits: a label never runs onto a second one, and cuts nothing off.
#let fitted(largest, body) = layout(room => {
  let size = largest
  while size > 2pt and measure(text(size, body), width: room.width).height > room.height { size *= 0.93 }
  text(size, body)
})
#let listed(pairs) = grid(
  columns: (auto, 1fr),
  column-gutter: 0.8em,
  row-gutter: 0.65em,
  ..pairs.map(((key, value)) => (key, strong(name(value)))).flatten(),
)

#grid(
  columns: (1fr, 31mm),
  rows: (10mm, 31mm, 9mm, 1fr),
  gutter: 1.5mm,
  grid.cell(colspan: 2, align: horizon, stroke: (bottom: 1pt), inset: (bottom: 1.5mm), {
    fitted(22pt, strong(name(words.number)))
  }),
  grid.cell(align: horizon, fitted(9pt, listed(words.details.pairs()))),
  image("code.svg", width: 31mm),
  grid.cell(colspan: 2, fill: black, align: horizon, inset: (x: 2.5mm), text(fill: white)[
    #text(14pt, strong(upper(words.verdict))) #h(1fr) #words.rate #h(1fr)
    #text(9pt, strong(if words.signed [SIGNED OFF] else [PROVISIONAL]))
  ]),
  grid.cell(colspan: 2, fitted(7.5pt)[
    *#words.uninspected* \
    #words.notes #unprintable
  ]),
)
