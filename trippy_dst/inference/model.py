"""A loaded model: a predictor and a decoder. It holds no session state, so trackers and threads share it."""

from collections import deque
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import cast

from trippy_dst.adapters.acts import read_acts
from trippy_dst.adapters.history import SYSTEM_SPEAKER, get_entry_content
from trippy_dst.adapters.slot_names import BOOKING_DOMAIN
from trippy_dst.adapters.state import update_recent_domains
from trippy_dst.core.dialogue import BeliefState, Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.known_values import KnownValues, replace_known_values
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.core.schema import Schema
from trippy_dst.core.schema_formats import SchemaSource
from trippy_dst.inference.decoding import Decoder
from trippy_dst.inference.full_context.config import FULL_CONTEXT_METHOD, FullContextNetworkConfig, HeadLayout
from trippy_dst.inference.full_context.predictor import FullContextPredictor
from trippy_dst.inference.model_directory import (
    BUNDLED_MODEL_DIRECTORY,
    ONNX_MODEL_NAME,
    SCHEMA_GUIDED_MODEL_DIRECTORY,
    ModelConfig,
    build_mismatch_error,
    load_tokenizer,
    verify_model_file,
)
from trippy_dst.inference.network_config import SCHEMA_GUIDED_METHOD, StreamingNetworkConfig
from trippy_dst.inference.onnx_backend import InputShapeError, OnnxBackend
from trippy_dst.inference.outputs import TurnOutput
from trippy_dst.inference.protocols import InferenceBackend, Predictor
from trippy_dst.inference.schema_cache import MAX_CACHED_SCHEMAS, SchemaKey, load_cached_schema
from trippy_dst.inference.schema_guided.backend import DescriptionEncoder, SchemaBackend
from trippy_dst.inference.schema_guided.query_groups import complete_schema
from trippy_dst.inference.streaming.kv_cache import SessionKVCache
from trippy_dst.inference.streaming.predictor import StreamingPredictor
from trippy_dst.inference.tokenization import TurnTokenizer, UtterancePair

DialogueOutputs = Sequence[list[TurnOutput]]
"""For each turn of a dialogue, the network outputs of its chunks."""


class Model:
    """Tracks turns and dialogues with the network that `backend` runs and `config` describes."""

    def __init__(self, config: ModelConfig, tokenizer: TurnTokenizer, backend: InferenceBackend) -> None:
        self._tokenizer, self._backend = tokenizer, backend
        self._description_encoder = (
            DescriptionEncoder(backend, tokenizer) if config.method == SCHEMA_GUIDED_METHOD else None
        )
        self._get_bound_model = lru_cache(MAX_CACHED_SCHEMAS)(self._bind_schema)
        self._configure(config)

    def _configure(self, config: ModelConfig) -> None:
        self.config = config
        self.schema = complete_schema(config.schema) if self.is_schema_guided else config.schema
        self.decoder = Decoder(self.schema, config.thresholds)
        # A schema-guided model that was trained on many schemas has none of its own.
        self._predictor = self._create_predictor() if self.schema.slots else None

    def _create_predictor(self) -> Predictor:
        network = self.config.network
        if self.config.method == FULL_CONTEXT_METHOD:
            layout = HeadLayout(self.schema, cast(FullContextNetworkConfig, network))
            return FullContextPredictor(self._backend, self._tokenizer, layout)
        network = cast(StreamingNetworkConfig, network)
        window_count = network.receptive_field_windows
        if self._description_encoder is None:
            return StreamingPredictor(
                self._backend, self._tokenizer, window_count, truncate_system_turns=not network.long_system_turns
            )
        backend = SchemaBackend(self._description_encoder, self.schema)
        return StreamingPredictor(
            backend, self._tokenizer, window_count, truncate_system_turns=False, base_backend=self._backend
        )

    @property
    def predictor(self) -> Predictor:
        if self._predictor is None:
            raise InputError("this schema-guided model has no slots of its own: pass a schema (--schema FILE)")
        return self._predictor

    @property
    def is_schema_guided(self) -> bool:
        """Whether the network computes its slots from their descriptions, and so can track any schema."""
        return self.config.method == SCHEMA_GUIDED_METHOD

    def with_schema(self, schema: SchemaSource) -> Model:
        """Return a model that shares this one's network and tracks `schema`. Results are cached by its content.

        Raises:
            InputError: `schema` is invalid, or this model is not schema-guided.
        """
        if not self.is_schema_guided:
            raise InputError(
                "this model has fixed slots, so it takes no schema: omit the schema, or use a schema-guided model"
            )
        schema = load_cached_schema(schema)
        return self._get_bound_model(SchemaKey(repr(schema), schema))

    def for_dialogue(self, dialogue: Dialogue) -> Model:
        """Return the model for the schema of `dialogue` if it has one and this model is schema-guided, else itself."""
        return self.with_schema(dialogue.schema) if dialogue.schema and self.is_schema_guided else self

    def _bind_schema(self, key: SchemaKey[Schema]) -> Model:
        model = copy(self)
        model._configure(replace(self.config, schema=key.source))
        return model

    def get_default_reference_time(self) -> datetime | None:
        """Return the clock's local time, or None if the model's results do not depend on the clock by default.

        A fixed-slot model without date slots resolves relative times only against an explicit reference time.
        """
        kinds = ("date", "time") if self.is_schema_guided else ("date",)
        return datetime.now().replace(microsecond=0) if any(slot.kind in kinds for slot in self.schema.slots) else None

    def with_known_values(self, known_values: KnownValues) -> Model:
        """Return a model that shares this one's network and normalizes to `known_values`."""
        if not known_values:
            return self
        model = copy(self)
        model.schema = replace_known_values(self.schema, known_values)
        model.decoder = Decoder(model.schema, self.decoder.thresholds)
        return model

    def build_inform_memory(self, turn: Turn) -> InformMemory:
        """Return the inform memory of the system acts of `turn`."""
        return self.predictor.build_inform_memory(turn.system_acts, self.schema)

    def track_turn(
        self,
        history: list[UtterancePair],
        turn: Turn,
        state: BeliefState,
        kv_cache: SessionKVCache,
        reference_time: datetime | None = None,
    ) -> TurnPrediction:
        """Return the prediction for `turn`.

        Args:
            history: the preceding turns, oldest first; at most `predictor.max_history_turns`.
            state: the belief state before the turn. It is not modified.
            kv_cache: the session's cache, which is updated.
            reference_time: what relative dates and times are resolved against.
        """
        memory = self.build_inform_memory(turn)
        outputs = self.predictor.predict_turn(history, (turn.system_text, turn.user), memory, state, kv_cache)
        return self.decode_turn(turn, outputs, memory, state, reference_time)

    def decode_turn(
        self,
        turn: Turn,
        outputs: list[TurnOutput],
        memory: InformMemory,
        state: BeliefState,
        reference_time: datetime | None = None,
    ) -> TurnPrediction:
        """Apply the `outputs` and `memory` of `turn` to `state`. An empty user utterance changes nothing."""
        return self.decoder.decode_turn(outputs if turn.user.strip() else [], memory, state, turn.user, reference_time)

    def track_dialogue(self, dialogue: Dialogue) -> list[TurnPrediction]:
        """Track `dialogue` from the empty state, with the results of `TripPyDST.update`. Its labels are never read."""
        return [prediction for _, prediction in self.for_dialogue(dialogue)._run_dialogue(dialogue)]

    def predict_dialogue(self, dialogue: Dialogue) -> DialogueOutputs:
        """Return the network outputs of `dialogue` for `decode_dialogue`, with many turns per pass where possible.

        It is for validation and calibration. With int8 weights the outputs differ slightly from those of
        `track_dialogue`, since dynamic quantization depends on the whole pass.
        """
        model, turns = self.for_dialogue(dialogue), dialogue.turns
        # The domain of a Booking act depends on the tracked state, so such turns cannot be batched.
        if all(act.domain != BOOKING_DOMAIN for turn in turns for act in turn.system_acts):
            memories = [model.build_inform_memory(turn) for turn in turns]
            outputs = model.predictor.predict_dialogue([(turn.system_text, turn.user) for turn in turns], memories)
            if outputs is not None:
                return list(outputs)
        return [turn_outputs for turn_outputs, _ in model._run_dialogue(dialogue)]

    def decode_dialogue(self, dialogue: Dialogue, outputs: DialogueOutputs) -> list[TurnPrediction]:
        """Track `dialogue` from the `outputs` of `predict_dialogue`, without running the network."""
        return [prediction for _, prediction in self.for_dialogue(dialogue)._run_dialogue(dialogue, outputs)]

    def _run_dialogue(
        self, dialogue: Dialogue, outputs: DialogueOutputs | None = None
    ) -> Iterator[tuple[list[TurnOutput], TurnPrediction]]:
        """Yield each turn's outputs and prediction. Without `outputs`, the network runs once per turn."""
        history: deque[UtterancePair] = deque(maxlen=self.predictor.max_history_turns)
        state: BeliefState = {}
        recent_domains: list[str] = []
        kv_cache, reference_time = SessionKVCache(), dialogue.reference_time or self.get_default_reference_time()
        for index, turn in enumerate(dialogue.turns):
            turn = replace(turn, system_acts=read_acts(turn.system_acts, self.schema, state, recent_domains))
            memory = self.build_inform_memory(turn)
            if outputs is None:
                utterances = turn.system_text, turn.user
                turn_outputs = self.predictor.predict_turn(list(history), utterances, memory, state, kv_cache)
                history.append((get_entry_content([SYSTEM_SPEAKER, turn.system_text]), turn.user))
            else:
                turn_outputs = outputs[index]
            prediction = self.decode_turn(turn, turn_outputs, memory, state, reference_time)
            state, recent_domains = prediction.state, update_recent_domains(recent_domains, prediction.user_acts)
            yield turn_outputs, prediction


def load_model(
    path: str | PathLike[str] | None = None, device: str = "cpu", schema: SchemaSource | None = None
) -> Model:
    """Return a model, which is cached until a file in its directory is modified.

    Args:
        path: a model directory, or None for a bundled model: the schema-guided one if `schema` is given.
        device: `cpu` or `cuda`.
        schema: the slots that a schema-guided model is to track, in any format of `load_schema`.
    """
    model = load_schema_guided_model(device) if path is None and schema is not None else _load_path(path, device)
    return model if schema is None else model.with_schema(schema)


def load_schema_guided_model(device: str = "cpu") -> Model:
    """Return the bundled schema-guided model on `device`. It tracks a schema through `with_schema`."""
    return _load_directory(SCHEMA_GUIDED_MODEL_DIRECTORY, device, ())


def _load_path(path: str | PathLike[str] | None, device: str) -> Model:
    if path is None:
        return _load_directory(BUNDLED_MODEL_DIRECTORY, device, ())
    if not isinstance(path, (str, PathLike)):
        raise InputError(f"the model path must be a string, not {type(path).__name__}")
    directory = Path(path).expanduser().absolute()
    return _load_directory(directory, device, tuple(file.stat().st_mtime_ns for file in directory.glob("[!.]*")))


@lru_cache(maxsize=4)
def _load_directory(directory: Path, device: str, modification_times: tuple[int, ...]) -> Model:
    config = ModelConfig.load(directory)
    tokenizer = load_tokenizer(directory, config)
    model = Model(config, tokenizer, OnnxBackend(verify_model_file(directory, ONNX_MODEL_NAME, config), device))
    try:
        # A schema-guided graph fits any schema.
        if not model.is_schema_guided:
            model.predictor.check_network(config.schema)
    except (InputError, InputShapeError) as error:
        raise build_mismatch_error(directory, " ".join(str(error).split())) from None
    return model
