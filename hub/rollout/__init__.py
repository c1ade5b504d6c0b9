"""Takes a new engine to every line that runs its article, or to none."""

from hub.rollout.record import cancel_rollout
from hub.rollout.running import roll_out, start_rollout, undo_abandoned
from hub.rollout.stages import Pace

__all__ = ["Pace", "cancel_rollout", "roll_out", "start_rollout", "undo_abandoned"]
