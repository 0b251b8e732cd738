"""The training data of the MultiWOZ model: repaired labels, augmentations, and generated and written dialogues."""

import random
import re
from dataclasses import replace

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.multiwoz.intents import label_intents
from trippy_dst.data.registry import load_corpus
from trippy_dst.labeling.slot_labels import SlotLabeler
from trippy_dst.multiwoz.augmentation.typing_noise import add_typing_noise
from trippy_dst.multiwoz.augmentation.value_pools import build_training_pools
from trippy_dst.multiwoz.augmentation.value_substitution import substitute_values
from trippy_dst.multiwoz.label_repair import repair_labels
from trippy_dst.multiwoz.synthetic import generate_dialogues
from trippy_dst.multiwoz.written_dialogues import load_written_dialogues
from trippy_dst.training.datasets.epoch_sampler import count_shards
from trippy_dst.training.datasets.out_of_domain import (
    insert_turns,
    sample_out_of_domain_turns,
    select_filler_sentences,
    select_out_of_domain,
)
from trippy_dst.training.datasets.schema_guided.dialogue_augmentation import pad_system_turns
from trippy_dst.training.recipe import MultiwozSettings

_PRONOUNS = ("it", "this one", "one", "a place", "this place", "one that I like")
_WRITTEN_SUBSTITUTION_PROBABILITY = 0.7


class MultiwozSampler:
    """Samples the train split of `corpus`, which is MultiWOZ 2.1, augmented as `settings` say."""

    def __init__(self, corpus: Corpus, settings: MultiwozSettings) -> None:
        if not corpus.schema.intents or not corpus.databases:
            raise InputError(f"the recipe's multiwoz settings need --data multiwoz21, not {corpus.name}")
        labeler = SlotLabeler(corpus.schema)
        self._corpus, self._settings, self._mention_finder = corpus, settings, labeler.mention_finder
        self._value_pools = build_training_pools(corpus.schema)
        self._train_dialogues = self._relabel(corpus.get_split("train"))
        self.validation_dialogues = self._relabel(corpus.get_split("validation")[: settings.validation_dialogues])
        self._written_dialogues = load_written_dialogues(labeler) if settings.written else []
        needs_other_domains = settings.out_of_domain or settings.interrupted or settings.padded
        other_dialogues = load_corpus("written", splits=("train",)).get_split("train") if needs_other_domains else []
        self._other_dialogues = select_out_of_domain(other_dialogues)
        self._filler_sentences = select_filler_sentences(other_dialogues)
        self.shard_count = count_shards(
            len(self._train_dialogues) + settings.synthetic + settings.written + settings.out_of_domain
        )

    def _relabel(self, dialogues: list[Dialogue]) -> list[Dialogue]:
        if self._settings.repair:
            dialogues = [repair_labels(dialogue, self._mention_finder) for dialogue in dialogues]
        return [label_intents(dialogue) for dialogue in dialogues]

    def sample_shard(self, shard_index: int, rng: random.Random) -> list[Dialogue]:
        settings = self._settings
        generated_count = len(range(shard_index, settings.synthetic, self.shard_count))
        generated = generate_dialogues(self._corpus.schema, self._corpus, generated_count, rng.getrandbits(32))
        dialogues = [self._augment(one, rng) for one in self._train_dialogues[shard_index :: self.shard_count]]
        dialogues = [
            self._remove_offered_names(dialogue, rng) if rng.random() < settings.unspoken else dialogue
            for dialogue in [*dialogues, *map(label_intents, generated)]
        ]
        dialogues += [
            self._sample_written(index, rng) for index in range(shard_index, settings.written, self.shard_count)
        ]
        if settings.interrupted:
            dialogues = [
                insert_turns(one, self._sample_other_turns(rng), rng) if rng.random() < settings.interrupted else one
                for one in dialogues
            ]
        dialogues += [
            Dialogue(f"out-of-domain-{index}", self._sample_other_turns(rng))
            for index in range(shard_index, settings.out_of_domain, self.shard_count)
        ]
        if settings.padded:
            dialogues = [self._pad_dialogue(one, rng) if rng.random() < settings.padded else one for one in dialogues]
        return dialogues

    def _sample_written(self, index: int, rng: random.Random) -> Dialogue:
        """Return written dialogue `index` of an epoch. The last, incomplete pass over them is a random sample."""
        dialogues = self._written_dialogues
        is_complete_pass = index < self._settings.written // len(dialogues) * len(dialogues)
        dialogue = dialogues[index % len(dialogues)] if is_complete_pass else rng.choice(dialogues)
        if rng.random() >= _WRITTEN_SUBSTITUTION_PROBABILITY:
            return dialogue
        # Shifting a time would not shift the labels that are computed from it.
        return substitute_values(dialogue, self._mention_finder, replace(self._value_pools, shift_times=False), rng)

    def _sample_other_turns(self, rng: random.Random) -> tuple[Turn, ...]:
        return sample_out_of_domain_turns(rng.choice(self._other_dialogues), rng)

    def _pad_dialogue(self, dialogue: Dialogue, rng: random.Random) -> Dialogue:
        return replace(dialogue, turns=tuple(pad_system_turns(dialogue.turns, self._filler_sentences, rng)))

    def _remove_offered_names(self, dialogue: Dialogue, rng: random.Random) -> Dialogue:
        """Replace each offered name in the system's text by a pronoun, so that only `inform` can copy it."""
        turns, slot_indices = [], self._corpus.schema.slot_indices
        for turn in dialogue.turns:
            text = turn.system
            match [act for act in turn.system_acts if act.slot == "name" and act.slot_key in slot_indices]:
                case [offer]:
                    for start, end in reversed(self._mention_finder.find_spans(offer.slot_key, offer.value, text)):
                        text = re.sub(r"(?i)\bthe $", "", text[:start]) + rng.choice(_PRONOUNS) + text[end:]
            turns.append(replace(turn, system=text))
        return replace(dialogue, turns=tuple(turns))

    def _augment(self, dialogue: Dialogue, rng: random.Random) -> Dialogue:
        if rng.random() < self._settings.shortened:
            dialogue = _remove_closing_turns(dialogue)
        if rng.random() < self._settings.substituted:
            dialogue = substitute_values(dialogue, self._mention_finder, self._value_pools, rng)
        if rng.random() < self._settings.noisy:
            dialogue = add_typing_noise(dialogue, self._mention_finder, rng)
        return dialogue


def _remove_closing_turns(dialogue: Dialogue) -> Dialogue:
    """Remove the last turns that neither change the state nor request anything."""
    turns = list(dialogue.turns)
    while len(turns) > 1 and turns[-1].state == turns[-2].state:
        if any(act.intent == "request" for act in turns[-1].user_acts or ()):
            break
        turns.pop()
    return replace(dialogue, turns=tuple(turns))
