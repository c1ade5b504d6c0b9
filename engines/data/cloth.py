"""Draws flawless cloth and leather, as reflectance with a mean of 1."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from engines.arrays import Array, Floats
from engines.data.noise import Rng, blurred, log_uniform, sign, smooth_noise, standardised

WOVEN_KINDS = ("plain", "twill", "satin", "basket", "herringbone", "dobby", "denim", "stripes", "checks")
KINDS = (*WOVEN_KINDS, "jersey", "rib", "leather", "felt")
_SAMPLES_PER_THREAD = 12
_STREAK_PX = 60
_GLINTS_PER_PX = 1e-4


@dataclass(frozen=True)
class Article:
    """What stays the same along a roll. Spreads are fractions of the mean brightness."""

    kind: str
    # One repeat of the weave, with unit spread, finely sampled and already blurred by the lens.
    repeat: Floats
    end_pitch_px: float
    pick_pitch_px: float
    skew_rad: float
    contrast: float
    # How far threads stray from their places, in pitches.
    wobble: float
    # How much the weave's relief changes from one crossing to the next.
    roughness: float
    # (length in px, width in px, spread) of each kind of unevenness: streaky ends, streaky picks, mottle.
    unevenness: tuple[tuple[float, float, float], ...]
    streakiness: float
    glint: float
    # (period in px, share that is dyed, depth) of stripes along the roll, and of bars across it.
    stripes: tuple[float, float, float] | None
    bars: tuple[float, float, float] | None


def _draft(rng: Rng, kind: str) -> Array:
    """Where the warp lies on top, for one repeat of (picks, ends)."""
    size = int(rng.choice([3, 4, 4, 5]))
    pick, end = np.mgrid[:size, :size]
    twill = (end + sign(rng) * pick) % size < rng.integers(1, size)
    match kind:
        case "twill" | "denim":
            return np.asarray(twill)
        case "herringbone":
            return np.hstack([twill, twill, ~twill[:, ::-1], ~twill[:, ::-1]])
        case "satin":
            pick, end = np.mgrid[:5, :5]
            return np.asarray((end + 2 * pick) % 5 > 0)
        case "basket":
            return np.kron(np.eye(2), np.ones((2, rng.integers(1, 3)))) > 0
        case "dobby":
            return np.asarray(twill ^ (rng.random(twill.shape) < 0.25))
    return np.eye(2, dtype=bool)


def _woven_repeat(rng: Rng, kind: str) -> Array:
    on_top = np.kron(_draft(rng, kind), np.ones((_SAMPLES_PER_THREAD, _SAMPLES_PER_THREAD)))
    pick, end = (np.indices(on_top.shape) + 0.5) / _SAMPLES_PER_THREAD
    warp = np.abs(np.sin(np.pi * end)) ** rng.uniform(0.3, 2)
    weft = np.abs(np.sin(np.pi * pick)) ** rng.uniform(0.3, 2)
    warp_tone, weft_tone = (0.25, 1.0) if kind == "denim" else rng.permutation([1, rng.uniform(0.1, 1)])
    return np.asarray(on_top * warp * warp_tone + (1 - on_top) * weft * weft_tone)


def _knitted_repeat(rng: Rng, kind: str) -> Array:
    """Each stitch is two legs that lean together. A rib sinks every other wale."""
    course, wale = (np.indices((_SAMPLES_PER_THREAD, 4 * _SAMPLES_PER_THREAD)) + 0.5) / _SAMPLES_PER_THREAD
    legs = np.sin(np.pi * (course + rng.uniform(0.5, 1.2) * np.abs(wale % 2 - 1))) ** 2
    stitches = (0.3 + legs) * np.abs(np.sin(np.pi * wale)) ** 0.5
    return np.asarray(stitches * np.where((wale < 2) & (kind == "rib"), rng.uniform(0.2, 0.7), 1))


def _dyeing(rng: Rng) -> tuple[float, float, float]:
    return log_uniform(rng, 12, 64), rng.uniform(0.2, 0.6), sign(rng) * log_uniform(rng, 0.06, 0.4)


def random_article(rng: Rng, kind: str) -> Article:
    end_pitch_px = log_uniform(rng, 1.2, 7) if rng.random() < 0.85 else log_uniform(rng, 6, 12)
    pick_pitch_px = end_pitch_px * log_uniform(rng, 0.6, 1.7)
    repeat = _knitted_repeat(rng, kind) if kind in ("jersey", "rib") else _woven_repeat(rng, kind)
    lens_px = rng.uniform(0.4, 1.0) * _SAMPLES_PER_THREAD
    rows, columns = repeat.shape
    tiled = blurred(np.tile(repeat, (5, 5)), lens_px / pick_pitch_px, lens_px / end_pitch_px)
    repeat = tiled[2 * rows : 3 * rows, 2 * columns : 3 * columns]
    # A weave finer than the lens can show fades.
    contrast = min(log_uniform(rng, 0.05, 0.3), 1.5 * float(repeat.std() / repeat.mean()) + 0.02)
    grain = contrast * log_uniform(rng, 0.12, 0.7) + 0.008
    along_px, across_px = log_uniform(rng, 6, 200), log_uniform(rng, 6, 120)
    woven = kind not in ("leather", "felt")
    return Article(
        kind=kind,
        repeat=standardised(repeat),
        end_pitch_px=end_pitch_px,
        pick_pitch_px=pick_pitch_px,
        skew_rad=rng.normal(0, 0.04) if rng.random() < 0.85 else rng.uniform(-0.8, 0.8),
        contrast=contrast,
        wobble=log_uniform(rng, 0.03, 0.2),
        roughness=log_uniform(rng, 0.05, 0.4),
        unevenness=(
            (along_px, end_pitch_px * rng.uniform(0.8, 2), woven * grain * log_uniform(rng, 0.15, 1.3)),
            (pick_pitch_px * rng.uniform(0.8, 2), across_px, woven * grain * log_uniform(rng, 0.15, 1.3)),
            (log_uniform(rng, 1.5, 4), log_uniform(rng, 1.5, 5), grain * rng.uniform(0.5, 1.2)),
            (log_uniform(rng, 5, 40), log_uniform(rng, 5, 40), grain * log_uniform(rng, 0.05, 0.4)),
        ),
        streakiness=grain * rng.uniform(0.3, 1.2) if woven and rng.random() < 0.25 else 0.0,
        glint=contrast * rng.uniform(0, 2),
        stripes=_dyeing(rng) if kind in ("stripes", "checks") else None,
        bars=_dyeing(rng) if kind == "checks" else None,
    )


def _leather(article: Article, shape: tuple[int, int], rng: Rng) -> Floats:
    """Pebbles parted by creases, lit from one side."""
    pebble_px = 2.5 * article.end_pitch_px + 2
    height = np.abs(smooth_noise(rng, shape, pebble_px)) ** 0.5
    return standardised(blurred(height + 2 * (height - np.roll(height, 1, 0)), 0.7))


def _threads(article: Article, along: Floats, across: Floats, rng: Rng) -> Floats:
    """The weave at these places on the cloth, each thread a little out of place."""
    shape, end_px, pick_px = along.shape, article.end_pitch_px, article.pick_pitch_px
    end = across / end_px + article.wobble * smooth_noise(rng, shape, 12 * pick_px, 2 * end_px)
    pick = along / pick_px + article.wobble * smooth_noise(rng, shape, 2 * pick_px, 12 * end_px)
    # OpenCV's own wrapping holds only 16-bit places.
    x, y = (
        place - np.floor(place / size) * size
        for place, size in zip(
            (end * _SAMPLES_PER_THREAD, pick * _SAMPLES_PER_THREAD), article.repeat.shape[::-1], strict=True
        )
    )
    weave = cv2.remap(article.repeat, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    relief = 1 + article.roughness * smooth_noise(rng, shape, 1.5 * pick_px, 1.5 * end_px)
    return np.asarray(weave * relief, np.float32)


def _streaks(article: Article, along: Floats, across: Floats, rng: Rng) -> Floats:
    """Spun yarn, linen above all, is thick and thin: streaks that follow the threads, mostly dark."""
    field = rng.standard_normal((256, 256), np.float32)
    width_px = max(2.0, article.end_pitch_px * 0.8)
    streaks = np.zeros_like(along)
    for x, y in ((across, along), (along, across)):
        yarn = cv2.remap(field, x / width_px, y / _STREAK_PX, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
        streaks += 0.15 - yarn - 0.2 * yarn**2
    return streaks


def _glints(shape: tuple[int, int], rng: Rng) -> Floats:
    """Single fibres that catch the light: a pixel or two across, and no flaw."""
    glints = np.zeros(shape, np.float32)
    count = rng.poisson(glints.size * _GLINTS_PER_PX)
    glints.flat[rng.integers(glints.size, size=count)] = rng.exponential(1, count)
    return blurred(glints, 0.75) * 3.5


def draw_cloth(article: Article, shape: tuple[int, int], rng: Rng) -> Floats:
    """A fresh piece of (rows, columns)."""
    rows, columns = (np.arange(size, dtype=np.float32) + rng.uniform(0, 500) for size in shape)
    cos, sin = math.cos(article.skew_rad), math.sin(article.skew_rad)
    along = rows[:, None] * cos + columns * sin + 1.5 * smooth_noise(rng, shape, 150)
    across = columns * cos - rows[:, None] * sin + smooth_noise(rng, shape, 200)
    if article.kind == "leather":
        texture = _leather(article, shape, rng)
    elif article.kind == "felt":
        texture = smooth_noise(rng, shape, article.pick_pitch_px**0.6, article.end_pitch_px**0.6)
    else:
        texture = _threads(article, along, across, rng)
    cloth = 1 + article.contrast * texture
    for along_px, across_px, spread in article.unevenness:
        cloth += spread * smooth_noise(rng, shape, along_px, across_px)
    if article.streakiness:
        cloth += article.streakiness * _streaks(article, along, across, rng)
    cloth += article.glint * _glints(shape, rng)
    for place, dyeing in ((across, article.stripes), (along, article.bars)):
        if dyeing:
            period_px, share, depth = dyeing
            inside_px = (share / 2 - np.abs(place / period_px % 1 - 0.5)) * period_px
            cloth *= 1 + depth * (np.clip(inside_px / 1.5 + 0.5, 0, 1) - share)
    return np.asarray(np.maximum(cloth, 0.02), np.float32)
