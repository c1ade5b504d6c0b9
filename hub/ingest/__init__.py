from hub.ingest.ingest import Ingest

__all__ = ["Ingest"]
