"""Settings in the manual load, and the pages on formats leave nothing out."""

import json
import re
from fnmatch import fnmatch

import msgspec
import pytest
from msgspec import inspect

from engines.manifest import Manifest
from hub.jobs.redis_settings import RedisSettings
from hub.settings import HubSettings
from hub.web.app import all_routers, routes_of
from node.settings import NodeSettings, WorkerSettings
from protocol.config import load_config
from protocol.examining import Examine, Examined
from protocol.keys import KeyPair
from protocol.leading import Answer, Ask
from protocol.messages import FromHub, ToHub
from protocol.records import Record
from protocol.roll.profile import Profile, load_profile
from tests.docs.manual import PAGES, page_called

KEY = KeyPair.generate().public
MACHINE = {"state": "state", "hub": {"address": "tcp://hub:5560", "public_key": KEY}}
CAMERA = {"mm_per_px": 0.25, "source": {"kind": "usb"}}
# Each kind of file: the least that it needs besides an excerpt, and how it is read.
FILES = {
    "node.toml": (MACHINE | {"camera": CAMERA}, lambda path: load_config(path, NodeSettings)),
    "worker.toml": (MACHINE, lambda path: load_config(path, WorkerSettings)),
    "hub.toml": ({"folder": "hub-data"}, lambda path: load_config(path, HubSettings)),
    "jobs.toml": ({}, lambda path: load_config(path, RedisSettings)),
    "profile.toml": ({}, load_profile),
}


def filled_in(text):
    return re.sub(r'"<[^>]*key>"', f'"{KEY}"', text).replace('"DIGITS"', '"270914"')


def test_settings_load_as_the_files_that_they_name(doc, tmp_path):
    for block in (each for each in doc.blocks if each.language == "toml"):
        names = re.findall(r"\w+\.toml", block.text.splitlines()[0])
        assert names, f"Start the block under '{block.section}' with a comment that names its file."
        for name in names:
            least, load = FILES[name]
            (tmp_path / name).write_bytes(
                msgspec.toml.encode(least | msgspec.toml.decode(filled_in(block.text)))
            )
            load(tmp_path / name)


def test_blocks_name_their_language_and_json_is_json(doc):
    assert [block.section for block in doc.blocks if not block.language] == []
    for block in (each for each in doc.blocks if each.language == "json"):
        json.loads(block.text)


def test_routes_exist(doc):
    routes = [(route.methods, re.sub(r"{.*?}", "*", route.path) + "$") for route in routes_of(all_routers())]
    for span in doc.spans:
        if (named := re.match(r"(?:([A-Z]+) )?(/api/[^?…]+)(\?|$)", span)) is not None:
            method, path = named[1], named[2] + "$"
            assert any(fnmatch(path, each) and method in {None, *methods} for methods, each in routes), span


def structs_in(kind):
    match kind:
        case inspect.StructType():
            yield kind
            for field in kind.fields:
                yield from structs_in(field.type)
        case inspect.UnionType():
            for each in kind.types:
                yield from structs_in(each)
        case inspect.CollectionType():
            yield from structs_in(kind.item_type)


def names_in(kind):
    """Of all its fields, at any depth."""
    return {field.encode_name for each in structs_in(inspect.type_info(kind)) for field in each.fields}


def written_in(*docs):
    code = [text for doc in docs for text in (*doc.spans, *(block.text for block in doc.blocks))]
    return set(re.findall(r"[\w-]+", " ".join(code)))


@pytest.mark.parametrize("kind", [NodeSettings, WorkerSettings, HubSettings, Profile])
def test_every_setting_is_in_the_manual(kind):
    assert names_in(kind) - written_in(*PAGES.values()) == set()


def test_the_engines_page_has_every_field_of_the_manifest():
    assert names_in(Manifest) - written_in(page_called("engine.md")) == set()


def test_the_protocols_page_has_every_message_and_record_with_its_fields():
    kinds = inspect.type_info(ToHub | FromHub | Examine | Examined | Ask | Answer | Record).types
    names = {name for kind in kinds for name in (kind.tag, *(field.encode_name for field in kind.fields))}
    assert names - written_in(page_called("protocol.md")) == set()
