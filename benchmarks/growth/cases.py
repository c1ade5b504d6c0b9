"""Each command as a user would type it, for an input of a given size. It runs in an empty folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.growth.inputs import MM_PER_PX, Inputs
from protocol.keys import KeyPair

TIMES_THE_USUAL = 10
_SCALE = ("--mm-per-px", MM_PER_PX)
_ONE_STEP = ("--out", "new.engine", "--steps", 1)
_USUAL_RECORDS = 20_000


@dataclass(frozen=True)
class Case:
    name: str
    arguments: Callable[[float], Sequence[object]]
    # The smallest input that it takes, which shows the cost of starting. Both are 0 where there is no size.
    least: float = 0
    usual: float = 0
    unit: str = ""

    @property
    def sizes(self) -> tuple[float, ...]:
        return (self.least, self.usual, TIMES_THE_USUAL * self.usual) if self.usual else (0,)


def all_cases(made: Inputs) -> list[Case]:
    groups = (_inspecting, _predicting, _evaluating, _grading, _calibrating, _hub, _making_engines)
    return [
        Case("--help", lambda _: ["--help"]),
        Case("doctor", lambda _: ["doctor", "--soak-seconds", 0]),
        *(case for group in groups for case in group(made)),
    ]


def _inspecting(made: Inputs) -> list[Case]:
    def roll(*more: object) -> list[object]:
        return ["inspect", "--engine", made.cloth_engine(), *_SCALE, *more]

    def lot(kind: str, folder: object) -> list[object]:
        return ["inspect", folder, "--engine", made.starter(kind), "--out", "report"]

    return [
        Case("inspect", lambda n: roll(made.frames(n)), 2, 200, "frames"),
        Case("inspect, tall frames", lambda n: roll(made.tall_frames(50, n)), 64, 1_024, "rows"),
        Case("inspect --out, flawed", lambda n: roll(made.frames(n, 3), "--out", "report"), 2, 40, "frames"),
        Case("inspect --out, hides", lambda n: lot("leather", made.hides(n)), 1, 4, "hides"),
        Case("inspect --out, one hide", lambda n: lot("leather", made.hides(1, n)), 0.3, 3, "Mpx"),
        Case("inspect --out, zippers", lambda n: lot("zipper", made.zippers(n)), 1, 150, "zippers"),
    ]


def _predicting(made: Inputs) -> list[Case]:
    def alone(kind: str, *more: object) -> list[object]:
        return ["predict", made.starter(kind), *more]

    return [
        Case("predict", lambda n: ["predict", made.cloth_engine(), made.frames(n)], 2, 200, "images"),
        Case(
            "predict, one image",
            lambda n: ["predict", made.cloth_engine(), made.cloth_photo(n)],
            0.5,
            12,
            "Mpx",
        ),
        Case("predict, detector", lambda n: alone("detector", made.cloth_photo(n)), 0.1, 5, "Mpx"),
        Case(
            "predict --masks, segmenter",
            lambda n: alone("segmenter", made.leather_photo(n), "--masks", "masks"),
            0.1,
            5,
            "Mpx",
        ),
        Case(
            "predict --grad-cam, classifier",
            lambda n: alone("zipper", made.zippers(n), "--grad-cam", "heat"),
            1,
            150,
            "images",
        ),
    ]


def _evaluating(made: Inputs) -> list[Case]:
    def evaluate(engine: object, *data: object) -> list[object]:
        return ["evaluate", engine, *data, "--out", "plots"]

    return [
        Case("evaluate, boxes", lambda n: evaluate(made.cloth_engine(), made.boxed(n)), 4, 40, "images"),
        Case(
            "evaluate, masks", lambda n: evaluate(made.starter("segmenter"), made.masked(n)), 2, 40, "images"
        ),
        Case(
            "evaluate, classes",
            lambda n: evaluate(made.starter("zipper"), *made.zipper_classes(n).iterdir()),
            10,
            300,
            "images",
        ),
    ]


def _grading(made: Inputs) -> list[Case]:
    def grade(defects: object, length_m: float) -> list[object]:
        return ["grade", defects, "--length", f"{length_m}m", "--width", "1.6m"]

    return [
        Case("grade, CSV", lambda n: grade(made.defects_csv(n), n), 1, 9_000, "rows"),
        Case("grade, XLSX", lambda n: grade(made.defects_xlsx(n), n), 1, 3_000, "rows"),
    ]


def _calibrating(made: Inputs) -> list[Case]:
    return [
        Case("calibrate target", lambda n: ["calibrate", "target", "--width-mm", n], 120, 250, "mm"),
        Case("calibrate look", lambda n: ["calibrate", "look", made.cloth_photo(n)], 0.5, 5, "Mpx"),
        Case("calibrate lens", lambda n: ["calibrate", "lens", made.target_photo(n)], 1, 5, "Mpx"),
        Case("calibrate flat", lambda n: ["calibrate", "flat", made.card_photo(n)], 0.5, 5, "Mpx"),
    ]


def _hub(made: Inputs) -> list[Case]:
    def on_the_large_hub(name: str, *more: object) -> Case:
        return Case(f"hub {name}", lambda _: large(name, *more))

    def large(*arguments: object) -> list[object]:
        return ["hub", *arguments, "--config", made.hub(TIMES_THE_USUAL * _USUAL_RECORDS)]

    def backup(records: float) -> list[object]:
        return ["hub", "backup", "backup.tar", "--config", made.hub(records)]

    def restore(records: float) -> list[object]:
        return ["hub", "restore", made.backup(records), "--config", "empty-hub.toml"]

    return [
        Case("hub backup", backup, 10, _USUAL_RECORDS, "records"),
        Case("hub restore", restore, 10, _USUAL_RECORDS, "records"),
        on_the_large_hub("key"),
        on_the_large_hub("add-user", "ada"),
        on_the_large_hub("reset-user", "bench"),
        on_the_large_hub("add-token", "bench", "ERP"),
        on_the_large_hub("enrol", "frame", "--line", "line", "--key", KeyPair.generate().public),
        on_the_large_hub("enrol-worker", "gpu", "--key", KeyPair.generate().public),
        on_the_large_hub("revoke", "node"),
        Case("hub add-engine", lambda _: large("add-engine", made.cloth_engine())),
        Case(
            "hub set-recipe",
            lambda _: large("set-recipe", "line", "--article", "Plain", "--engine", made.cloth_engine()),
        ),
    ]


def _making_engines(made: Inputs) -> list[Case]:
    def train(stage: str, data: object) -> list[object]:
        return ["train", stage, data, *_ONE_STEP]

    def pairs(count: float) -> list[object]:
        return ["train", "pairs", made.masked(40), "--out", "pairs", "--count", count]

    def flawless(*command: str) -> Callable[[float], list[object]]:
        return lambda count: [*command, made.flawless(count), "--out", "new.engine"]

    return [
        Case("learn", flawless("learn"), 2, 10, "frames"),
        Case("train pairs", pairs, 1, 100, "pairs"),
        Case("train detector", lambda n: train("detector", made.boxed(n)), 16, 100, "images"),
        Case("train segmenter", lambda n: train("segmenter", made.masked(n)), 2, 100, "images"),
        Case("train classifier", lambda n: train("classifier", made.zipper_classes(n)), 10, 50, "images"),
        Case("train screener", lambda n: train("screener", made.flawless(n)), 2, 10, "frames"),
        Case("train autoencoder", lambda n: train("autoencoder", made.flawless(n)), 2, 4, "frames"),
        Case("train canny", flawless("train", "canny"), 2, 10, "frames"),
    ]
