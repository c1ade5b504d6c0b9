"""Backups: one file that holds the whole hub, and that either kind of database can be restored from."""
