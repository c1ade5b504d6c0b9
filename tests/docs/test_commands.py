"""Every command in the manual and in the help is one that the real command line takes."""

import re
import shlex
from contextlib import suppress

import pytest
import typer

from rollsight.cli import app
from tests.docs.manual import PAGES

# Up to a comment, a pipe, a redirection or the end of a `$(...)`. A deployed host has a command for each
# service, which adds that service's settings.
INVOCATION = re.compile(r"""(?:^|\$\(|^sudo |=\S+ )rollsight(-\w+)? ((?:"[^"]*"|'[^']*'|[^#|<>)"'])*)""")


def disarmed(command, words=()):
    """The commands, by their words. Each still checks its arguments, and then does nothing."""
    command.callback = lambda **_: None
    yield words, command
    for name, child in getattr(command, "commands", {}).items():
        yield from disarmed(child, (*words, name))


COMMANDS = dict(disarmed(typer.main.get_command(app)))
LEAVES = {words: each for words, each in COMMANDS.items() if words and not hasattr(each, "commands")}


def invocations(line):
    for service, arguments in INVOCATION.findall(line):
        # The inner command of a `$(...)` is found by itself.
        yield from invocations(arguments)
        yield shlex.split(arguments) + (["--config", "settings.toml"] if service else [])


def parse(arguments):
    COMMANDS[()].main(arguments, "rollsight", standalone_mode=False)


def test_blocks_parse(doc):
    for line in doc.shell_lines:
        for arguments in invocations(line):
            parse(arguments)


def test_commands_in_the_text_exist_with_their_options(doc):
    for span in doc.spans:
        for arguments in invocations(span):
            words = max((each for each in COMMANDS if tuple(arguments[: len(each)]) == each), key=len)
            # A sentence may leave arguments out, or give a placeholder for a value.
            with suppress(typer.BadParameter):
                parse([*arguments, "--help"] if words else arguments)
            if hasattr(COMMANDS[words], "commands"):
                assert arguments[len(words) :][:1] in ([], ["..."], ["--config"]), span


@pytest.mark.parametrize("words", [*LEAVES, ("hub",)], ids=" ".join)
def test_a_commands_help_has_an_example_that_parses(words):
    example = re.search(r"Example: (.+?)(\n\n|\Z)", COMMANDS[words].help, re.DOTALL)[1]
    (arguments,) = invocations(" ".join(example.split()))
    assert set(words) <= set(arguments)
    parse(arguments)


def test_every_command_and_option_is_in_the_manual():
    code = " ".join(text for doc in PAGES.values() for text in (*doc.shell_lines, *doc.spans))
    written = set(re.findall(r"[\w-]+", code))
    missing = [
        (*words, each.opts[0])
        for words, command in LEAVES.items()
        for each in command.params
        if each.opts[0].startswith("--") and not written & {*each.opts, *each.secondary_opts}
    ]
    assert not missing
    assert [words for words in LEAVES if words[-1] not in written] == []


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("rollsight lern good/ --out a.engine", id="misspelt-command"),
        pytest.param("rollsight learn good/", id="missing-option"),
        pytest.param("sudo rollsight-hub hub backup a.tar --force", id="unknown-option"),
        pytest.param('KEY="$(rollsight node --config node.toml --print)"', id="inner-command"),
    ],
)
def test_a_wrong_line_would_be_noticed(line):
    with pytest.raises(typer.TyperException):
        parse(next(invocations(line)))
