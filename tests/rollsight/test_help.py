import re
import shlex

import pytest
import typer

from rollsight.cli import app


def commands_under(command, words):
    children = getattr(command, "commands", {})
    if not children or (words[1:] and command.invoke_without_command):
        yield pytest.param(command, words, id=" ".join(words))
    for name, child in children.items():
        yield from commands_under(child, [*words, name])


@pytest.mark.parametrize(("command", "words"), [*commands_under(typer.main.get_command(app), ["rollsight"])])
def test_a_commands_help_has_an_example_with_its_own_options(command, words):
    example = re.search(r"Example: (.+?)(\n\n|\Z)", command.help, re.DOTALL)
    assert example
    typed = shlex.split(example[1])
    assert set(words) <= set(typed)
    known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    assert command.context_settings.get("ignore_unknown_options") or known >= {
        word for word in typed if word.startswith("--")
    }
