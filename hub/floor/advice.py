"""Problems in an operator's words: what is wrong, and what to do."""

from hub.floor.translation import marked

# The first whose words are in the problem.
_ADVICE = {
    "would have stopped the line": marked("A flaw would have stopped the line. Look at the cloth."),
    "stopped the line": marked("The line was stopped. Look at the cloth, then clear the stop."),
    "wrong colour": marked("The cloth's colour is wrong. Check the cloth and the lamps."),
    "Nothing from": marked("The line is silent. Check its computer and its network cable."),
    "never been heard": marked("The line is silent. Check its computer and its network cable."),
    "no roll was started": marked("Cloth is running with no roll. Start a roll."),
    "no recipe": marked("The line has no article to inspect by. Start a roll."),
    "waiting for a recipe": marked("The line has no article to inspect by. Start a roll."),
    "No recipe": marked("The line has no article to inspect by. Start a roll."),
    "dark picture": marked("The picture is dark. Check the lamps."),
    "glare": marked("The picture glares. Check the lamps."),
    "blurred picture": marked("The picture is blurred. Clean the lens."),
    "frozen picture": marked("The picture is frozen. Check the camera."),
    "no cloth in": marked("The camera sees no cloth."),
    "loss of width": marked("The cloth is too narrow, or something is in the way."),
    "unlike the article": marked("The cloth does not look like this article."),
    "flagged all over": marked("The cloth does not look like this article."),
    "overloaded": marked("The computer cannot keep up. Slow the line."),
}
_OTHERWISE = marked("Something is wrong. Tell the engineer.")


def advice_on(problem: str, otherwise: str = _OTHERWISE) -> str:
    return next((advice for words, advice in _ADVICE.items() if words in problem), otherwise)
