"""Pure rules on hides and zippers: what was found on one, its grade, its drawing, and the sum of a lot."""
