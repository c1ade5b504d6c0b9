"""`rollsight jobs`: a runner for the hub's learning, training and evaluating."""

from rollsight.commands.options import ConfigOption


def jobs(config: ConfigOption) -> None:
    """Runs the jobs that the hub queues in Redis, one at a time.

    Example: rollsight jobs --config jobs.toml
    """
    from hub.jobs.redis_settings import RedisSettings
    from hub.jobs.runner import run_runner
    from protocol.config import load_config

    run_runner(load_config(config, RedisSettings))
