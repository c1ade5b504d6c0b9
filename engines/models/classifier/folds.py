"""Splits that keep each class's share, and keep each group on one side."""

from collections import defaultdict

from sklearn.model_selection import StratifiedGroupKFold

from engines.arrays import Array
from engines.data.classed import Examples
from protocol.errors import InputError


def fewest_groups(examples: Examples) -> tuple[int, str]:
    """The number of groups in the class that has the fewest, and that class."""
    groups = defaultdict(set)
    for image, number in zip(examples.images, examples.group_numbers(), strict=True):
        groups[image.label].add(number)
    return min((len(numbers), name) for name, numbers in groups.items())


def folds(examples: Examples, count: int, seed: int) -> list[tuple[Array, Array]]:
    """For each fold, the indexes to train on and the indexes to keep back."""
    groups, name = fewest_groups(examples)
    if groups < count:
        raise InputError(
            f"{count} folds need {count} separate pictures or groups in each class; {name!r} has {groups}."
        )
    labels = [image.label for image in examples.images]
    return list(
        StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(
            labels, labels, examples.group_numbers()
        )
    )
