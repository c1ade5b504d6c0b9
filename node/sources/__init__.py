"""Where frames come from."""

from node.sources.files import open_files, sample_frames

__all__ = ["open_files", "sample_frames"]
