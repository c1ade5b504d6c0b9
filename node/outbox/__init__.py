from node.outbox.outbox import Outbox

__all__ = ["Outbox"]
