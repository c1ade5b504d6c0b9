"""Measuring a camera: its scale, lens and place, its light and colours, and how good its picture is."""
