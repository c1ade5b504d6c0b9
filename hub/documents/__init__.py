"""The documents that go with a roll: report, label and data files."""
