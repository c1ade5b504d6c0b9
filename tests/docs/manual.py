"""The manual's pages, parsed as GitHub renders them."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
MARKDOWN = MarkdownIt().enable("table")


@dataclass(frozen=True)
class Block:
    # The heading that it stands under.
    section: str
    language: str
    text: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path.relative_to(ROOT))
        self.anchors: list[str] = []
        self.blocks: list[Block] = []
        inlines: list[Token] = []
        tokens, section = MARKDOWN.parse(path.read_text(encoding="utf-8")), ""
        for before, token in pairwise(tokens):
            inlines += token.children or []
            if before.type == "heading_open":
                section = "".join(child.content for child in token.children)
                self.anchors.append(re.sub(r"[^\w\- ]", "", section.lower()).replace(" ", "-"))
            elif token.type == "fence":
                self.blocks.append(Block(section, token.info, token.content))
        self.spans = [each.content for each in inlines if each.type == "code_inline"]
        self.links = [link for each in inlines if (link := each.attrGet("href") or each.attrGet("src"))]

    @property
    def shell_lines(self) -> list[str]:
        """What the reader types. A `console` block also shows the answers."""
        lines = []
        for block in self.blocks:
            joined = block.text.replace("\\\n", " ").splitlines()
            if block.language == "sh":
                lines += joined
            elif block.language == "console":
                lines += [line.removeprefix("$ ") for line in joined if line.startswith("$ ")]
        return lines


PAGES = {path: Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


def page_called(name: str) -> Page:
    return PAGES[ROOT / "docs" / name]
