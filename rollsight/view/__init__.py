"""`rollsight view`: the newest picture from a source, with its flaws and verdict, in a browser."""
