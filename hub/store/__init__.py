"""What the hub keeps: a database of records and rolls, and a folder of photos."""
