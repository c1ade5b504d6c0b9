"""The four dashboards."""

from hub.grafana.client import Json
from hub.grafana.panels import DATA_SOURCE, Query, bars, dashboard, graph, marks, tiles
from hub.metrics import CONDITIONS, DRIFT_STATES

JOB = 'job="rollsight"'
# A line is chosen by its number, so that no name, whatever is in it, becomes part of a query.
_THIS_LINE = '{line_id="$line"}'
_LINE_CHOICE: Json = {
    "name": "line",
    "label": "Line",
    "type": "query",
    "datasource": DATA_SOURCE,
    "query": "query_result(max by (line, line_id) (last_over_time(rollsight_line_condition[1d])))",
    "regex": r'/line="(?<text>.*)", ?line_id="(?<value>\d+)"/',
    "refresh": 2,
    "sort": 1,
}
_COLOURS = {
    "silent": "red",
    "standing": "blue",
    "running": "green",
    "too early to tell": "blue",
    "steady": "green",
}
_ROLL_OUTS = marks("Roll-outs", "purple", "roll-out")
_ROLLS = marks("Rolls", "blue", "roll", "line-$line")
_CAMERA = "{{node}} {{camera}}"
_STILL = " A line that stands still, or is silent, has a gap."


def _rate(counter: str, by: str, where: str = "", window: str = "$__rate_interval") -> str:
    return f"sum by ({by}) (rate(rollsight_{counter}_total{where}[{window}]))"


def _per_inspected_metre(counter: str, by: str, where: str = "") -> str:
    # Flaws are too rare for a shorter window.
    above, below = (_rate(each, by, where, "10m") for each in (counter, "inspected_metres"))
    return f"{above} / ({below} > 0)"


def _uninspected_share(by: str, where: str = "") -> str:
    missed, judged = (_rate(f"{each}_metres", by, where) for each in ("uninspected", "inspected"))
    return f"{missed} / ({missed} + {judged} > 0)"


def _of_services(promql: str) -> Query:
    named = f"{promql} * on (job, instance) group_left (kind, node) rollsight_service"
    return Query(named, "{{kind}} {{node}} {{instance}}")


def _states(names: tuple[str, ...]) -> dict[int, tuple[str, str]]:
    return {value: (name.capitalize(), _COLOURS.get(name, "orange")) for value, name in enumerate(names)}


def _condition(where: str = "") -> Json:
    return tiles(
        "Condition",
        "As the hub sees it. No data means that the hub is not being scraped.",
        Query(f"rollsight_line_condition{where}"),
        _states(CONDITIONS),
    )


def _speed(where: str = "") -> Json:
    speed = Query(f"rollsight_line_metres_per_minute{where}")
    return graph("Speed", "A silent line has a gap.", "suffix: m/min", speed)


def _outbox(where: str = "") -> Json:
    records = Query(f"rollsight_outbox_records{where}", "{{node}}")
    return graph("Outbox", "Records that the hub does not have yet.", "short", records)


def _backlog(where: str = "") -> Json:
    share = Query(f"rollsight_backlog_ratio{where}", "{{node}}")
    return graph("Frame queue", "When it is full, frames are dropped as uninspected.", "percentunit", share)


def _fleet() -> Json:
    scraped = tiles(
        "Services",
        "Whether Prometheus can reach each one.",
        Query(f"up{{{JOB}}}", "{{instance}}"),
        {0: ("Unreachable", "red"), 1: ("Up", "green")},
    )
    uninspected = Query(_uninspected_share("line"))
    alarms = Query("rollsight_node_alarms", "{{node}}")
    throttled = _of_services("rollsight_throttled")
    processor = _of_services("rate(process_cpu_seconds_total[$__rate_interval])")
    memory = _of_services("process_resident_memory_bytes")
    rows = [
        [_condition()],
        [scraped],
        [_speed(), graph("Uninspected", f"Share of the cloth.{_STILL}", "percentunit", uninspected)],
        [_backlog(), _outbox(), graph("Alarms", "The console has their words.", "short", alarms)],
        [
            graph("Processor", "Cores in use by each service's main process.", "short", processor),
            graph("Memory", "Of each service's main process.", "bytes", memory),
            graph("Slowed by heat", "1 while a machine reports it. Not all can.", "short", throttled),
        ],
        [
            graph("Hub's disk", "Free space.", "decbytes", Query("rollsight_hub_free_bytes", "free")),
            graph("Hub's queue", "Rolls to grade.", "short", Query("rollsight_hub_stale_rolls", "rolls")),
        ],
    ]
    return dashboard("Fleet", rows, [_ROLL_OUTS])


def _line() -> Json:
    by = "node, camera"
    cloth = (
        Query(f"60 * {_rate(f'{counter}_metres', by, _THIS_LINE)}", f"{_CAMERA} {words}")
        for counter, words in (
            ("inspected", "inspected"),
            ("uninspected", "uninspected"),
            ("shed", "dropped"),
        )
    )
    sightings = Query(f"100 * {_per_inspected_metre('sightings', by, _THIS_LINE)}", _CAMERA)
    waiting = Query(f"rollsight_unanswered_regions{_THIS_LINE}", "{{node}}")
    rows = [
        [_condition(_THIS_LINE), _speed(_THIS_LINE)],
        [
            graph("Cloth", "Dropped frames are a part of what is uninspected.", "suffix: m/min", *cloth),
            graph("Sightings per 100 m", f"Of inspected cloth.{_STILL}", "short", sightings),
        ],
        [
            _backlog(_THIS_LINE),
            graph("Waiting for stage 2", "Regions with no answer yet.", "short", waiting),
            _outbox(_THIS_LINE),
        ],
    ]
    return dashboard("Line", rows, [_ROLLS, _ROLL_OUTS], [_LINE_CHOICE])


def _quality() -> Json:
    day = "Of the rolls that started in the last 24 hours, after reviews."
    verdicts = Query("sum by (verdict) (rollsight_recent_rolls)", "{{verdict}}")
    classes = Query("sort_desc(rollsight_recent_class_defects)", "{{class}}")
    points = Query("100 * rollsight_recent_points / (rollsight_recent_square_metres > 0)")
    defects = Query("100 * rollsight_recent_defects / (rollsight_recent_square_metres > 0)")
    unseen = Query("rollsight_recent_uninspected_metres / (rollsight_recent_metres > 0)")
    sightings = Query(f"100 * {_per_inspected_metre('sightings', 'line')}")
    lots = "Of the lots that started in the last 24 hours or are running, after reviews."
    pieces = Query("sum by (verdict) (rollsight_recent_pieces)", "{{verdict}}")
    not_good, of_all = (
        f"sum by (line) (rollsight_recent_pieces{where})" for where in ('{verdict!="good"}', "")
    )
    rejects = Query(f"{not_good} / ({of_all} > 0)")
    rows = [
        [
            bars("Finished rolls", day, "short", verdicts),
            bars("Defects by class", day, "short", classes),
            bars("Uninspected", day, "percentunit", unseen),
        ],
        [
            graph("Points per 100 m²", day, "short", points),
            graph("Defects per 100 m²", day, "short", defects),
        ],
        [
            graph("Sightings per 100 m", f"For each camera, before reviews.{_STILL}", "short", sightings),
            graph("Awaiting review", day, "short", Query("rollsight_recent_unreviewed")),
        ],
        [bars("Pieces", lots, "short", pieces), graph("Reject rate", lots, "percentunit", rejects)],
    ]
    return dashboard("Quality", rows, [_ROLL_OUTS])


def _engine_health() -> Json:
    def sign(name: str, title: str, meaning: str, unit: str = "short") -> Json:
        query = Query(f"rollsight_drift_{name}{_THIS_LINE}", "{{camera}} {{when}}")
        return graph(title, f"{meaning} Usual is from this engine's first rolls.", unit, query, lowest=None)

    advice = tiles(
        "Drift",
        "What the hub makes of each camera's latest roll. A silent line has no data.",
        Query(f"rollsight_drift_state{_THIS_LINE}", "{{camera}}"),
        _states(DRIFT_STATES),
    )
    forwarded = Query(f"100 * {_per_inspected_metre('forwarded', 'node', _THIS_LINE)}", "{{node}}")
    answers = (
        Query(_rate(f"worker_{outcome}", "instance"), "{{instance}} " + outcome)
        for outcome in ("examined", "failed")
    )
    rows = [
        [
            advice,
            sign("focus", "Focus", "1 is as sharp as when the article was learned."),
            sign("brightness", "Brightness", "The cloth's grey level, 0 to 255."),
        ],
        [
            sign("score", "Score", "The median of each frame's highest."),
            sign("forwarded_percent", "In doubt", "Cloth that needs the second look.", "percent"),
        ],
        [
            graph("Forwarded per 100 m", f"Regions sent to stage 2.{_STILL}", "short", forwarded),
            graph("Workers", "Regions a second, from all lines.", "short", *answers),
        ],
    ]
    return dashboard("Engine health", rows, [_ROLLS, _ROLL_OUTS], [_LINE_CHOICE])


def dashboards() -> list[Json]:
    return [_fleet(), _line(), _quality(), _engine_health()]
