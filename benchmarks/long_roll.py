"""False alarms and flaws found on long generated rolls: python -m benchmarks.long_roll"""

import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2

from engines.cores import usable_cores
from engines.data.web import GeneratedWeb
from engines.learn import learn
from engines.models.screener.examples import UNSEEN_KINDS
from engines.predict import Predictor
from protocol.recipe import Sensitivity

TOTAL_M2 = 500
MM_PER_PX = 0.5
SEEDS_A_KIND = 2
LEARNED_FRAMES = 20
FLAWS_PER_FRAME = 0.1
RATES = (1, 10, 100)
NEAR_PX = 24


def judge(web: GeneratedWeb, predictors: dict[int, Predictor], index: int) -> Counter[str]:
    image, planted = web.frame(index)
    counts = Counter(planted=len(planted))
    # The most sensitive setting forwards the most, so a frame that it passes untouched is clean for all.
    for rate in sorted(predictors, reverse=True):
        prediction = predictors[rate].predict(image)
        boxes = [defect.box for defect in prediction.defects]
        counts[f"uninspected at {rate}"] += prediction.score is None
        counts[f"found at {rate}"] += sum(
            any(flaw.box.is_near(box, NEAR_PX) for box in boxes) for flaw in planted
        )
        counts[f"false at {rate}"] += sum(
            not any(flaw.box.is_near(box, NEAR_PX) for flaw in planted) for box in boxes
        )
        if not prediction.forwarded_px:
            break
    return counts


def main() -> None:
    cv2.setNumThreads(1)
    articles = [
        (kind, 1000 + 10 * number + seed)
        for number, kind in enumerate(UNSEEN_KINDS)
        for seed in range(SEEDS_A_KIND)
    ]
    total = Counter[str]()
    for kind, seed in articles:
        good = GeneratedWeb(seed, kind)
        frames = [(str(index), good.frame(index)[0]) for index in range(LEARNED_FRAMES)]
        engine = learn(frames, MM_PER_PX).engine
        predictors = {rate: Predictor(engine, Sensitivity(rate)) for rate in RATES}
        # The background at the sides is no part of the area.
        frame_m2 = 0.92 * frames[0][1].size * MM_PER_PX**2 / 1e6
        indexes = range(LEARNED_FRAMES, LEARNED_FRAMES + math.ceil(TOTAL_M2 / len(articles) / frame_m2))
        with ThreadPoolExecutor(usable_cores()) as pool:
            work = partial(judge, GeneratedWeb(seed, kind, flaws_per_frame=FLAWS_PER_FRAME), predictors)
            counts = sum(pool.map(work, indexes), Counter[str]())
        print(kind, seed, dict(sorted(counts.items())), flush=True)
        total += counts
    for rate in RATES:
        print(
            f"--false-alarms {rate}: {total[f'false at {rate}']} false alarms, "
            f"{rate * TOTAL_M2 / 100:g} allowed; "
            f"{total[f'found at {rate}']} of {total['planted']} flaws found"
        )


if __name__ == "__main__":
    main()
