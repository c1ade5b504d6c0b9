"""Kills, power cuts, partitions, full disks and clock jumps in a running mill, then an audit of its hub."""
