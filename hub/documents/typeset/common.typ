// What the report and the label share. All their words come from words.json, as plain strings.

#let words = json("words.json")

// Typst looks through the system's other fonts for whatever these lack.
#let fonts = (
  "Noto Sans", "Noto Sans Arabic", "Noto Sans Bengali", "Noto Sans Devanagari", "Noto Sans Tamil",
  "Noto Sans Thai", "Noto Sans Hebrew", "Noto Sans CJK SC", "Segoe UI", "Helvetica Neue", "DejaVu Sans",
)

// A name takes the direction of its own script, and leaves the words around it alone.
// One with no space in it may break anywhere, or it would run into its neighbour.
#let name(value) = {
  show regex("[!-~]{16,}"): run => run.text.clusters().join(sym.zws)
  "\u{2068}" + value + "\u{2069}"
}

#let unprintable = if words.unprintable.len() > 0 [
  A code such as #words.unprintable.first() stands for a character that the hub has no font for.
]
