import pytest

from engines.runtimes.cpu import CPU
from node.recipes import Recipes
from node.shelf import Shelf
from protocol.messages import Wanted
from protocol.recipe import Recipe
from protocol.signing import Signer

HUB, OTHER_HUB = Signer(b"1" * 32), Signer(b"2" * 32)


@pytest.fixture
def start_node(tmp_path, quick_engine):
    quick_engine.save(tmp_path / "any-name.engine")
    (tmp_path / "broken.engine").write_text("junk")
    return lambda unfinished=None: Recipes(
        tmp_path, Shelf(tmp_path, CPU), HUB.link_keys.public, [0.25], unfinished
    )


def wanted(version, engine_id):
    return Wanted(Recipe("poplin", version, engine_id), HUB.sign_engine(engine_id), ("a worker's key",))


def test_a_node_restarts_with_the_cached_recipe_and_no_hub(start_node, quick_engine):
    first = start_node()
    assert (first.for_next_roll(), first.trouble) == (None, "waiting for a recipe from the hub")
    first.want(wanted(1, quick_engine.id))
    second = start_node()
    assert (second.for_next_roll().recipe.article, second.trouble) == ("poplin", None)
    assert second.worker_keys == ("a worker's key",)
    assert second.device.startswith(CPU.name)


def test_a_line_with_no_recipe_says_so_once(start_node, caplog):
    recipes = start_node()
    for _ in range(2):
        recipes.want(Wanted(None))
    assert caplog.text.count("The hub has no recipe for this line") == 1


def test_a_missing_engine_is_named_and_the_old_recipe_runs_on(start_node, quick_engine):
    recipes = start_node()
    recipes.want(wanted(1, quick_engine.id))
    recipes.for_next_roll()
    recipes.want(wanted(2, "f" * 64))
    assert recipes.for_next_roll().recipe.version == 1
    assert "version 2: The engine ffffffffffff is not in" in recipes.trouble


def test_a_resumed_roll_keeps_the_recipe_that_it_began_with(start_node, quick_engine):
    start_node().want(wanted(2, quick_engine.id))
    recipes = start_node(unfinished=wanted(1, quick_engine.id).recipe)
    assert [recipes.for_next_roll().recipe.version for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("sign", "cause"),
    [
        pytest.param(lambda _: "", "no valid signature", id="unsigned"),
        pytest.param(lambda _: HUB.sign_engine("f" * 64), "no valid signature", id="of-another-engine"),
        pytest.param(OTHER_HUB.sign_engine, "another hub", id="by-another-hub"),
    ],
)
def test_an_engine_that_the_hub_did_not_sign_never_runs(start_node, quick_engine, sign, cause):
    recipes = start_node()
    recipes.want(Wanted(Recipe("poplin", 1, quick_engine.id), sign(quick_engine.id)))
    assert recipes.for_next_roll() is None
    assert cause in recipes.trouble


def test_a_recipe_that_cannot_be_saved_runs_and_is_saved_later(start_node, quick_engine, tmp_path):
    (in_the_way := tmp_path / "wanted.partial").mkdir()
    recipes = start_node()
    recipes.want(wanted(1, quick_engine.id))
    assert recipes.for_next_roll().recipe.version == 1
    in_the_way.rmdir()
    recipes.want(wanted(1, quick_engine.id))
    assert start_node().for_next_roll().recipe.version == 1
