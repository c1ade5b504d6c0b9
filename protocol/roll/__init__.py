"""From segments to a roll: marks, coverage, defects and the grade."""
