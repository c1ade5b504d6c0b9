"""What the manual points to is there."""

import re
from urllib.parse import urlsplit

from tests.docs.manual import PAGES, ROOT, page_called

SOURCE_PATH = r"(benchmarks|deploy|engines|hub|node|protocol|rollsight|tests)/[\w./-]+"


def target_of(doc, link):
    path = urlsplit(link).path
    return (doc.path.parent / path).resolve() if path else doc.path


def resolves(doc, link):
    target, anchor = target_of(doc, link), urlsplit(link).fragment
    return target.exists() and (not anchor or anchor in PAGES[target].anchors)


def named_in(doc, pattern):
    return {name for line in (*doc.shell_lines, *doc.spans) for name in re.findall(pattern, line)}


def test_links_and_their_anchors_resolve(doc):
    assert [link for link in doc.links if not (urlsplit(link).scheme or resolves(doc, link))] == []


def test_the_index_lists_every_page():
    index = page_called("README.md")
    listed = {target_of(index, link) for link in index.links}
    assert set(ROOT.glob("docs/*.md")) - listed == {index.path}


def test_source_files_exist(doc):
    paths = [span for span in doc.spans if re.fullmatch(SOURCE_PATH, span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_make_targets_exist(doc):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert named_in(doc, r"^make ([\w-]+)") <= set(targets)


def test_modules_exist(doc):
    ours = named_in(doc, r"python -m ((?:benchmarks|deploy|engines)[\w.]*)")
    assert [name for name in ours if not runs_as_a_module(name)] == []


def runs_as_a_module(name):
    """Looks at the files, since importing a trainer's package would load torch."""
    path = ROOT / name.replace(".", "/")
    module = path.with_suffix(".py")
    return (path / "__main__.py").exists() or (module.exists() and "__main__" in module.read_text())
