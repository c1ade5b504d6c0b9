"""`rollsight doctor`: what is wrong with this install, camera or link, and how fast it may safely run."""
