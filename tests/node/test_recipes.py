import pytest

from node.recipes import Recipes
from protocol.recipe import Recipe


@pytest.fixture
def start_node(tmp_path, quick_engine):
    quick_engine.save(tmp_path / "any-name.engine")
    (tmp_path / "broken.engine").write_text("junk")
    return lambda: Recipes(tmp_path / "recipe.json", tmp_path, 0.25)


def test_a_node_restarts_with_the_cached_recipe_and_no_hub(start_node, quick_engine):
    first = start_node()
    assert (first.for_next_roll(), first.trouble) == (None, "waiting for a recipe from the hub")
    first.want(Recipe("poplin", 1, quick_engine.id))
    second = start_node()
    assert (second.for_next_roll().recipe.article, second.trouble) == ("poplin", None)


def test_a_missing_engine_is_named_and_the_old_recipe_runs_on(start_node, quick_engine):
    recipes = start_node()
    recipes.want(Recipe("poplin", 1, quick_engine.id))
    recipes.for_next_roll()
    recipes.want(Recipe("poplin", 2, "f" * 64))
    assert recipes.for_next_roll().recipe.version == 1
    assert "version 2: The engine ffffffffffff is not in" in recipes.trouble
