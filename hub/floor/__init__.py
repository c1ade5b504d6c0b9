"""What goes on at the lines: commands, alarms, live pictures and samples of frames."""
