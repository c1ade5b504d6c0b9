"""Whether the hub has anyone to run a job."""

from contextlib import closing

from redis import RedisError

from hub.jobs.postbox import Postbox
from hub.jobs.redis_link import connect, why_no_queue
from hub.jobs.redis_settings import RedisSettings


def runners_of(settings: RedisSettings) -> tuple[list[str], str | None]:
    """The runners on a shared Redis, and what stands in a job's way."""
    if settings.redis_url is None:
        return [], why_no_queue(settings)
    try:
        with closing(connect(settings)) as redis:
            names = Postbox(redis).runners()
    except RedisError as error:
        return [], f"The hub cannot use Redis, so jobs wait. {error}"
    return (
        names,
        None if names else "No runner is connected, so jobs wait. Start `rollsight jobs` on any machine.",
    )
