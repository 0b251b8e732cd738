"""The tracker: one session of a shared model. ConvLab's state dict is its only persistent data."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from trippy_dst.adapters.acts import read_acts
from trippy_dst.adapters.belief_probabilities import record_probabilities
from trippy_dst.adapters.dst_registration import register_as_dst
from trippy_dst.adapters.history import (
    SYSTEM_SPEAKER,
    USER_SPEAKER,
    TurnPosition,
    get_entry_content,
    get_recent_utterance_pairs,
    is_system_entry,
    locate_turn,
    validate_entry,
)
from trippy_dst.adapters.state import (
    PROBABILITIES_KEY,
    DialogueState,
    SystemTurn,
    TrackerNotes,
    check_state,
    create_state,
    extract_belief_state,
    get_tracker_notes,
    record_turn,
    serialize_acts,
)
from trippy_dst.adapters.user_acts import apply_user_acts, is_reference
from trippy_dst.core.dialogue import Act, BeliefState, Turn, format_acts, parse_reference_time, validate_text
from trippy_dst.core.errors import InputError
from trippy_dst.core.known_values import KnownValues, parse_known_values
from trippy_dst.core.predictions import SlotUpdate, TurnPrediction
from trippy_dst.core.schema import Schema
from trippy_dst.core.schema_formats import SchemaSource
from trippy_dst.inference.model import Model, load_model
from trippy_dst.inference.schema_cache import load_cached_schema
from trippy_dst.inference.streaming.kv_cache import PROCESS_KV_CACHE, KVCacheInfo, SharedSessionKVCache

REFERENCE_TIME_KEY = "reference_time"
MAX_CACHED_DATABASES = 16
"""The number of distinct `known_values` arguments whose indexes are kept for later trackers."""

Acts = Any
"""Dialogue acts in any of ConvLab's formats."""


class TripPyDST:
    """Tracks one dialogue at a time. Trackers of one model directory share its weights, so create one per session."""

    model: Model
    info_dict: dict[str, Any]
    """The last turn's changes, each with its mechanism, source and confidence, and the user's intent."""
    _kv_cache: SharedSessionKVCache
    # The defaults apply to pickles of release 0.1.0.
    _schema: Schema | None = None
    _known_values: KnownValues | None = None
    _reference_time: datetime | None = None
    _return_belief_state_probs = False

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        device: str = "cpu",
        known_values: Mapping[str, Sequence[str]] | None = None,
        *,
        schema: SchemaSource | None = None,
        reference_time: str | datetime | None = None,
        return_belief_state_probs: bool = False,
    ) -> None:
        """Load a model and start a session.

        Args:
            path: a model directory, or None for the bundled model.
            device: `cpu` or `cuda`.
            known_values: a database's values by slot, such as `restaurant-name`. They replace the model's own.
            schema: the slots that a schema-guided model is to track: JSON data, or the path of a JSON file.
            reference_time: an ISO 8601 string or a datetime that relative dates and times are resolved against, in
                every session. The default is the clock at `init_session`.
            return_belief_state_probs: whether to add `belief_state_probs` to the state, and n-best values to
                `info_dict`.
        """
        self._return_belief_state_probs = return_belief_state_probs
        self._schema = None if schema is None else load_cached_schema(schema)
        self._reference_time = None if reference_time is None else parse_reference_time(reference_time)
        self.model, self._known_values = _apply_known_values(load_model(path, device, self._schema), known_values)
        # Absolute, so that a pickle loads from any working directory.
        self._source = (None if path is None else str(Path(path).expanduser().absolute()), device)
        self._kv_cache = SharedSessionKVCache()
        self.init_session()

    @staticmethod
    def set_kv_cache_limit(max_bytes: int) -> None:
        """Limit the KV cache that all trackers of this process share to `max_bytes`. Results never depend on it."""
        PROCESS_KV_CACHE.set_limit(max_bytes)

    @staticmethod
    def get_kv_cache_info() -> KVCacheInfo:
        """Return the `entry_count`, `size_bytes` and `max_bytes` of this process's KV cache."""
        return PROCESS_KV_CACHE.get_info()

    def init_session(self, reference_time: str | datetime | None = None) -> None:
        """Start a new dialogue. `reference_time` overrides the constructor's for this dialogue."""
        time_entry = self._build_reference_time_entry(reference_time)
        self.state: DialogueState = create_state(self.model.schema) | time_entry
        self._record_probabilities()
        self._kv_cache.release_window()
        self._reset_transient_state()

    def update(self, user: str | Acts, system: str | None = None, system_acts: Acts = None) -> DialogueState:
        """Track one turn and return `self.state`. If this raises, the state is unchanged.

        Args:
            user: the user's utterance or acts. With acts from an NLU, the utterance is read from the history.
            system: the system utterance that the user replies to. In a ConvLab agent it is read from the history.
            system_acts: the acts of that utterance. In a ConvLab agent they are read from `state["system_action"]`.
        """
        if not isinstance(user, (list, tuple, dict)):
            validate_text(user, "the user's utterance")
        if system is not None:
            validate_text(system, "the system's utterance")
        state = self.state
        check_state(state)
        history, belief_state, notes = state.get("history", []), extract_belief_state(state), get_tracker_notes(state)
        if user is state.get("system_action") and history and is_system_entry(history[-1]):
            # A user-side agent passes the system's turn first. It is tracked together with the reply.
            return state
        time_entry = self._build_reference_time_entry(state.get(REFERENCE_TIME_KEY))
        reference_time = parse_reference_time(time_entry[REFERENCE_TIME_KEY]) if time_entry else None
        has_new_entries = len(history) != notes["entries"] or state.get("user_action") is user
        position = locate_turn(history, user, system, has_new_entries)
        system_turn = self._resolve_system_turn(position, system, system_acts, belief_state, notes)
        utterance = get_entry_content(history[-1]) if position.has_user else user
        acts = () if isinstance(user, str) else read_acts(user, self.model.schema, belief_state, notes["topics"])

        prediction = TurnPrediction(belief_state, [], [], None, belief_state)
        if isinstance(utterance, str):
            recent_turns = get_recent_utterance_pairs(
                history, position.start_index, self.model.predictor.max_history_turns, self._format_utterance
            )
            turn = Turn(
                self._format_utterance(utterance), self._format_utterance(system_turn.content), system_turn.acts
            )
            prediction = self.model.track_turn(recent_turns, turn, belief_state, self._kv_cache, reference_time)
        if acts:
            valid_acts = self._resolve_user_acts(acts, reference_time)
            prediction = apply_user_acts(valid_acts, prediction, self.model.schema, self.model.decoder.normalizers)

        # The state is modified only from here on, where nothing raises.
        if not position.has_user:
            history.append([USER_SPEAKER, user if isinstance(user, str) else serialize_acts(acts)])
        if not position.has_system and (system_turn.content or system_turn.acts):
            history.insert(
                position.start_index, [SYSTEM_SPEAKER, system_turn.content or serialize_acts(system_turn.acts)]
            )
        if system_turn.caller_acts is None:
            state["system_action"] = serialize_acts(system_turn.acts)
        state.update(time_entry, history=history)
        record_turn(state, self.model.schema, system_turn, prediction)
        self._record_probabilities(prediction.changes)
        self.info_dict = prediction.to_info_dict(self._return_belief_state_probs)
        return state

    def update_turn(self, sys_utt: str | None, user_utt: str) -> DialogueState:
        """Call `update` with the system utterance `sys_utt` and the user utterance `user_utt`."""
        return self.update(user_utt, system=sys_utt)

    def to_cache(self) -> DialogueState:
        """Return a copy of the state, for `from_cache` of any tracker with this model."""
        self._kv_cache.detach_window()
        return _copy_state(self.state)

    def from_cache(self, cache: DialogueState) -> None:
        """Restore the session that `to_cache` saved as `cache`. If this raises, the session is unchanged."""
        check_state(cache)
        extract_belief_state(cache)
        get_tracker_notes(cache)
        for entry in cache.get("history", ()):
            self._format_utterance(validate_entry(entry)[1] or "")
        empty_state = create_state(self.model.schema)
        if cache["belief_state"] and cache["belief_state"].keys().isdisjoint(empty_state["belief_state"]):
            domains = ", ".join(empty_state["belief_state"])
            raise InputError(f"the saved state belongs to another model: this one tracks {domains}")
        time_entry = self._build_reference_time_entry(cache.get(REFERENCE_TIME_KEY))
        self.state = empty_state | _copy_state(cache) | time_entry
        self._record_probabilities()
        self._reset_transient_state()

    def _record_probabilities(self, changes: Sequence[SlotUpdate] = ()) -> None:
        # A restored state that has the key is kept up to date even without the option.
        if self._return_belief_state_probs or PROBABILITIES_KEY in self.state:
            record_probabilities(self.state, changes)

    def _reset_transient_state(self) -> None:
        self.info_dict = {"changes": {}, "intent": None}
        self._kv_cache.detach_window()

    def _build_reference_time_entry(self, value: str | datetime | None) -> dict[str, str]:
        """Return the state's entry for `value`, else for the default reference time; empty if there is none."""
        if value is None:
            value = self._reference_time or self.model.get_default_reference_time()
        return {} if value is None else {REFERENCE_TIME_KEY: parse_reference_time(value).isoformat()}

    def _resolve_user_acts(self, acts: tuple[Act, ...], reference_time: datetime | None) -> tuple[Act, ...]:
        """Return `acts` with dates, times and numbers resolved, and without those whose value is invalid."""
        schema, decoder = self.model.schema, self.model.decoder
        resolved = (
            act if is_reference(act.value, schema) else decoder.resolve_user_act(act, reference_time) for act in acts
        )
        return tuple(filter(None, resolved))

    def _resolve_system_turn(
        self, position: TurnPosition, text: str | None, acts: Acts, belief_state: BeliefState, notes: TrackerNotes
    ) -> SystemTurn:
        """Return the system's turn from `text` and `acts`, or from the state where they are None."""
        content = get_entry_content(self.state["history"][position.start_index]) if position.has_system else text or ""
        caller_acts = None
        if acts is None and "system_action" in self.state:
            # An end-to-end policy stores text here.
            system_action = self.state["system_action"]
            caller_acts = () if isinstance(system_action, str) else read_acts(system_action, self.model.schema)
            # Unchanged acts apply again only if the caller maintains the whole history, as an agent does.
            if serialize_acts(caller_acts) == notes["system_acts"] and not (position.has_system and position.has_user):
                caller_acts = None
        if acts is None:
            acts = caller_acts or (None if isinstance(content, str) else content)
        return SystemTurn(content, read_acts(acts, self.model.schema, belief_state, notes["topics"]), caller_acts)

    def _format_utterance(self, content: str | Acts) -> str:
        if isinstance(content, str):
            return validate_text(content, "an utterance in the history")
        return format_acts(read_acts(content, self.model.schema))

    def __deepcopy__(self, memo: dict[int, Any]) -> TripPyDST:
        """Return an independent session that shares the model, the schema and the known values."""
        clone = memo[id(self)] = object.__new__(type(self))
        memo.update((id(shared), shared) for shared in (self._schema, self._known_values))
        vars(clone).update(copy.deepcopy(self.__getstate__(), memo), model=self.model, _kv_cache=SharedSessionKVCache())
        return clone

    def __copy__(self) -> TripPyDST:
        """Return a deep copy, so that two trackers never share a state."""
        return copy.deepcopy(self)

    def __getstate__(self) -> dict[str, Any]:
        """Return the attributes to pickle: the model's path and the schema, but not the weights or the KV cache."""
        self._kv_cache.detach_window()
        return {name: value for name, value in vars(self).items() if name not in ("model", "_kv_cache")}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        path, device = fields["_source"]
        model, _ = _apply_known_values(load_model(path, device, fields.get("_schema")), fields.get("_known_values"))
        vars(self).update(fields, model=model, _kv_cache=SharedSessionKVCache())


def _apply_known_values(model: Model, content: Any) -> tuple[Model, KnownValues]:
    """Return `model` with the `known_values` argument `content`, and the parsed values. Both are cached by content."""
    if content and isinstance(content, Mapping) and all(isinstance(one, (list, tuple)) for one in content.values()):
        # An unhashable value is invalid, and is reported below.
        with suppress(TypeError):
            return _apply_cached_known_values(model, tuple((key, tuple(values)) for key, values in content.items()))
    return _parse_and_apply_known_values(model, content)


@lru_cache(MAX_CACHED_DATABASES)
def _apply_cached_known_values(model: Model, items: tuple[tuple[str, Any], ...]) -> tuple[Model, KnownValues]:
    return _parse_and_apply_known_values(model, dict(items))


def _parse_and_apply_known_values(model: Model, content: Any) -> tuple[Model, KnownValues]:
    known_values = parse_known_values(content, model.schema)
    return model.with_known_values(known_values), known_values


def _copy_state(value: Any) -> Any:
    """Return `copy.deepcopy(value)`, several times faster for JSON data."""
    if type(value) is list:
        return [item if type(item) is str else _copy_state(item) for item in value]
    if type(value) is dict:
        return {key: item if type(item) is str else _copy_state(item) for key, item in value.items()}
    return copy.deepcopy(value)


register_as_dst(TripPyDST)
