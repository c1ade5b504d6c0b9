"""Problems in an operator's words: what is wrong, and what to do."""

from hub.floor.translation import marked

_NO_RECIPE = ("no recipe", "waiting for a recipe", "No recipe")

# Each piece of advice, under the words by which its problem is known. The first that fits is given.
_ON_CLOTH = {
    ("would have stopped the line",): marked("A flaw would have stopped the line. Look at the cloth."),
    ("stopped the line",): marked("The line was stopped. Look at the cloth, then clear the stop."),
    ("wrong colour", "change of shade"): marked(
        "The cloth's colour is wrong. Check the cloth and the lamps."
    ),
    ("no roll was started",): marked("Cloth is running with no roll. Start a roll."),
    _NO_RECIPE: marked("The line has no article to inspect by. Start a roll."),
    ("no cloth in",): marked("The camera sees no cloth."),
    ("loss of width",): marked("The cloth is too narrow, or something is in the way."),
    ("unlike the article", "flagged all over"): marked("The cloth does not look like this article."),
}
_ON_PIECES = {
    ("would have stopped the line",): marked("A piece would have stopped the line. Look at the last pieces."),
    ("stopped the line",): marked("The line was stopped. Look at the last pieces, then clear the stop."),
    ("no lot was started",): marked("Pieces are passing with no lot. Start a lot."),
    _NO_RECIPE: marked("The line has no article to inspect by. Start a lot."),
    ("piece sensor",): marked("The piece sensor cannot be read. Check its cable."),
    ("covered the belt",): marked("Something is lying under the camera. Clear the belt."),
    ("closer together",): marked("The pieces are too close together. Space them out."),
    ("reached the gate", "passed the gate"): marked(
        "A piece passed the gate unsorted. Slow the line, and check the good pieces."
    ),
}
_ON_EITHER = {
    ("Nothing from", "never been heard"): marked(
        "The line is silent. Check its computer and its network cable."
    ),
    ("dark picture",): marked("The picture is dark. Check the lamps."),
    ("glare",): marked("The picture glares. Check the lamps."),
    ("blurred picture",): marked("The picture is blurred. Clean the lens."),
    ("frozen picture",): marked("The picture is frozen. Check the camera."),
    ("overloaded",): marked("The computer cannot keep up. Slow the line."),
}
_OTHERWISE = marked("Something is wrong. Tell the engineer.")


def advice_on(problem: str, otherwise: str = _OTHERWISE, *, of_pieces: bool = False) -> str:
    known = [*(_ON_PIECES if of_pieces else _ON_CLOTH).items(), *_ON_EITHER.items()]
    return next((advice for signs, advice in known if any(words in problem for words in signs)), otherwise)
