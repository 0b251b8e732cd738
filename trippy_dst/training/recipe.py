"""Recipes: the settings of a training run. The named recipes are JSON files in `trippy_dst/recipes`."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from trippy_dst.core.errors import InputError
from trippy_dst.core.files import read_json
from trippy_dst.core.json_fields import Count, PositiveFloat, PositiveInt, Ratio, parse_settings
from trippy_dst.inference.full_context.config import FULL_CONTEXT_METHOD, FullContextOptions
from trippy_dst.inference.model_directory import ModelConfig
from trippy_dst.inference.network_config import SCHEMA_GUIDED_METHOD, STREAMING_METHOD

RECIPE_DIRECTORY = Path(__file__).parent.parent / "recipes"
BUNDLED_ENCODER = "bundled"
"""The `encoder` that stands for the bundled schema-guided model."""


@dataclass(frozen=True, kw_only=True)
class StreamingOptions:
    """The `options` of a streaming or schema-guided recipe."""

    frozen_layers: Count = 0
    """The number of lowest encoder layers that are not trained, which saves their backward pass."""
    dropped_layers: Count = 0
    """The number of top encoder layers to remove."""


@dataclass(frozen=True, kw_only=True)
class MultiwozSettings:
    """The `multiwoz` settings of a recipe. Each ratio is a probability per dialogue."""

    repair: bool = True
    """Whether to rewrite 2.1's train and validation labels by rule to follow 2.4's conventions."""
    substituted: Ratio = 0.0
    """Of replacing names, locations and times by generated ones."""
    noisy: Ratio = 0.0
    """Of adding typos and removing punctuation."""
    shortened: Ratio = 0.0
    """Of removing the closing turns, which cost time and have few labels."""
    unspoken: Ratio = 0.0
    """Of removing an offered name from the system's text, so that only `inform` can copy it."""
    synthetic: Count = 0
    """The number of dialogues that are generated for each epoch."""
    written: Count = 0
    """The number of model-written dialogues in MultiWOZ's slots for each epoch, repeated with substituted values."""
    out_of_domain: Count = 0
    """The number of dialogues about other tasks for each epoch. Their state is empty."""
    interrupted: Ratio = 0.0
    """Of inserting turns about another task, which leave the state unchanged."""
    padded: Ratio = 0.0
    """Of surrounding the system's turns with filler sentences. Above 0, the model reads long system turns whole."""
    validation_dialogues: PositiveInt = 400


OPTION_TYPES: dict[str, type] = {
    STREAMING_METHOD: StreamingOptions,
    SCHEMA_GUIDED_METHOD: StreamingOptions,
    FULL_CONTEXT_METHOD: FullContextOptions,
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of a training run. `parse_recipe` validates them."""

    method: str = STREAMING_METHOD
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    feed_forward_units: Count = 0
    """Prune each encoder layer to this many feed-forward units before training; 0 disables pruning."""
    epochs: PositiveInt = 12
    epoch_dialogues: Count = 0
    """The minimum number of dialogues in an epoch. A smaller train split is repeated, with new augmentations."""
    learning_rate: PositiveFloat = 2e-4
    head_rate_factor: PositiveFloat = 4.0
    """The learning rate multiplier of the parameters that are not pretrained."""
    warmup: Ratio = 0.05
    batch_pieces: PositiveInt = 500
    dropout: Ratio = 0.1
    value_dropout: Ratio = 0.1
    """The probability of slot value dropout."""
    invented: dict[str, Ratio] = field(default_factory=dict)
    """By slot key, the probability of replacing a value by a random name."""
    spliced: Ratio = 0.0
    """The probability of prefixing a dialogue with the first turns of another, whose values it then overwrites."""
    without_acts: Ratio = 0.25
    """The probability of removing the system acts of a dialogue."""
    without_text: Ratio = 0.03
    """The probability of removing the system text of a dialogue and keeping its acts, as in a pipeline without NLG."""
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    """The settings of the method."""
    multiwoz: dict[str, Any] = field(default_factory=dict)
    """Label repair and data augmentation for MultiWOZ."""
    mixture: dict[str, Count] = field(default_factory=dict)
    """The sampling weight of each data set by name, for training a schema-guided model on many schemas."""

    def get_multiwoz_settings(self) -> MultiwozSettings:
        """Return `multiwoz` as a typed object."""
        return parse_settings(MultiwozSettings, self.multiwoz, "multiwoz")

    def get_options[T](self, options_type: type[T]) -> T:
        """Return `options`, which has the method's `options_type`."""
        return parse_settings(options_type, self.options, "options")


def parse_recipe(content: Any, description: str = "the recipe") -> Recipe:
    """Validate the JSON object `content` as a recipe. Errors call it `description`."""
    recipe = parse_settings(Recipe, content, description)
    if recipe.method not in OPTION_TYPES:
        raise InputError(
            f"{description} has the unknown method {recipe.method!r}; choose from {', '.join(OPTION_TYPES)}"
        )
    recipe.get_options(OPTION_TYPES[recipe.method])
    recipe.get_multiwoz_settings()
    if recipe.mixture and not (
        recipe.method == SCHEMA_GUIDED_METHOD and recipe.epoch_dialogues and any(recipe.mixture.values())
    ):
        raise InputError(f"a mixture needs method {SCHEMA_GUIDED_METHOD!r}, epoch_dialogues, and a weight above 0")
    return recipe


def select_default_recipe(encoder: str | None, start_directory: Path | None) -> str:
    """Return the name of the recipe for a run that names none: `few-shot` unless it starts from another network."""
    if start_directory is not None:
        return "few-shot" if ModelConfig.load(start_directory).method == SCHEMA_GUIDED_METHOD else "default"
    return "few-shot" if encoder is None else "default"


def load_recipe(name: str) -> Recipe:
    """Return the named recipe `name`, or the recipe in the JSON file at that path."""
    named_paths = {path.stem: path for path in sorted(RECIPE_DIRECTORY.glob("*.json"))}
    path = named_paths.get(name.lower(), Path(name))
    if not path.is_file():
        raise InputError(f"unknown recipe {name!r}: give a JSON file, or one of {', '.join(named_paths)}")
    return parse_recipe(read_json(path), str(path))


def apply_overrides(recipe: Recipe, overrides: Iterable[str]) -> Recipe:
    """Return `recipe` with `overrides`, each `name=value` or `group.name=value`. A value is JSON, or else a string."""
    content = asdict(recipe)
    for override in overrides:
        path, separator, text = (part.strip() for part in override.partition("="))
        group, _, name = path.lower().rpartition(".")
        target = content.get(group) if group else content
        if not (separator and name and isinstance(target, dict)):
            raise InputError(f"cannot set {override!r}: write it as learning_rate=1e-4 or options.history=false")
        try:
            target[name] = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except ValueError:
            target[name] = text
    return parse_recipe(content)
