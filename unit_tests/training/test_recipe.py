"""Loading, overriding and validating recipes."""

import json

import pytest

from trippy_dst import InputError
from trippy_dst.inference.full_context.config import FullContextOptions
from trippy_dst.training.recipe import RECIPE_DIRECTORY, apply_overrides, load_recipe


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPE_DIRECTORY.glob("*.json")))
def test_named_recipe_survives_serialization(name):
    recipe = load_recipe(name.upper())
    assert apply_overrides(recipe, []) == recipe


def test_overrides_change_only_the_named_settings():
    recipe = apply_overrides(load_recipe("trippy"), ["options.history=False", "learning_rate = 1e-4", "encoder=a/b"])
    options = recipe.get_options(FullContextOptions)
    assert (options.history, options.masking) == (False, True)
    assert (recipe.learning_rate, recipe.encoder, recipe.epochs) == (1e-4, "a/b", 20)


def test_keys_in_a_file_may_have_any_case(tmp_path):
    path = tmp_path / "recipe.json"
    path.write_text(json.dumps({"Method": "paper", "OPTIONS": {"Max_Pieces": 64}}), encoding="utf-8-sig")
    assert load_recipe(str(path)).get_options(FullContextOptions).max_tokens == 64


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [
        ("trippy", "epochs", "cannot set 'epochs'"),
        ("trippy", "option.history=false", "cannot set"),
        ("trippy", "rate=1", "unknown field 'rate'; choose from method"),
        ("trippy", "epochs=many", "'epochs' .* Expected `int`"),
        ("trippy", "learning_rate=NaN", "'learning_rate'"),
        ("trippy", "options.hystory=false", "unknown field 'hystory'"),
        ("trippy", "options.gate_weight=2", "'gate_weight' .* <= 1"),
        ("trippy", "options.max_pieces=3", "'max_pieces' .* >= 16"),
        ("default", "options.history=true", "unknown field 'history'; choose from frozen_layers"),
        ("default", "options.dropped_layers=-1", "'dropped_layers' .* >= 0"),
        ("default", "feed_forward_units=-1", "'feed_forward_units' .* >= 0"),
        ("default", "method=lstm", "unknown method 'lstm'; choose from streamed"),
        ("multiwoz", "multiwoz.noisy=7", "'noisy' .* <= 1"),
        ("default", "multiwoz.noise=0.1", "unknown field 'noise'"),
    ],
)
def test_invalid_override_is_named(name, override, message):
    with pytest.raises(InputError, match=message):
        apply_overrides(load_recipe(name), [override])
