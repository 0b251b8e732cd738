"""The options that distinguish the full-context models, and the layout of their heads."""

from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from trippy_dst.core.gates import Mechanism, SlotClass
from trippy_dst.core.json_fields import Ratio
from trippy_dst.core.schema import Schema
from trippy_dst.inference.network_config import NetworkConfig

FULL_CONTEXT_METHOD = "paper"
BOOLEAN_GATES = ("true", "false")
MIN_SEQUENCE_TOKENS = 16


@dataclass(frozen=True, kw_only=True)
class FullContextOptions:
    """The `options` of a full-context recipe. The defaults give BERT-DST."""

    triple_copy: bool = False
    """Add inform and refer gates. Without them, a span may also lie in the system utterance."""
    boolean_gates: bool = False
    history: bool = False
    earlier_spans: bool = False
    """Also train the span head on values in the history, in turns whose gate does not copy them."""
    auxiliary_features: bool = False
    masking: bool = False
    intent_token: bool = False
    categorical_tokens: bool = False
    max_tokens: Annotated[int, msgspec.Meta(ge=MIN_SEQUENCE_TOKENS)] = field(
        default=512, metadata={"json_key": "max_pieces"}
    )
    gate_weight: Ratio = 0.8
    intent_weight: Ratio = 0.2
    joint_weight: Ratio = 0.5
    """With both kinds of task token, the weight of BDST-I's loss; BDST-C's has the remainder."""
    encoder_dropout: Ratio = 0.1
    train_word_embeddings: bool = field(default=True, metadata={"json_key": "train_words"})


class ConvLabCheckpointConfig(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """The head and input layout of a converted ConvLab checkpoint. Other models derive theirs from the schema."""

    slot_keys: list[str] = msgspec.field(name="slots")
    """The slot of each head. A head outside the schema predicts only a user act."""
    gates: list[str]
    boolean_values: dict[str, list[str]] = msgspec.field(name="truth")
    """For each slot, the values of the gates `true` and `false`."""
    separator_ids: list[int] = msgspec.field(name="separator")
    closing_ids: list[int] = msgspec.field(name="closing")


@dataclass(frozen=True, kw_only=True)
class FullContextNetworkConfig(NetworkConfig):
    """The network config of the full-context method."""

    options: FullContextOptions
    checkpoint_config: ConvLabCheckpointConfig | None = field(default=None, metadata={"json_key": "converted"})


class HeadLayout:
    """The slot, gate or value of each row of the outputs of a network with `config` that tracks `schema`."""

    def __init__(self, schema: Schema, config: FullContextNetworkConfig) -> None:
        self.schema = schema
        self.options = options = config.options
        self.checkpoint_config = checkpoint = config.checkpoint_config
        if checkpoint:
            self.slot_keys, self.gates = checkpoint.slot_keys, checkpoint.gates
            self.boolean_values = checkpoint.boolean_values
        else:
            self.slot_keys = list(schema.slot_indices)
            self.boolean_values = {
                slot.key: list(slot.values)
                for slot in schema.slots
                if options.boolean_gates and slot.kind == "boolean" and len(slot.values) == len(BOOLEAN_GATES)
            }
            self.gates = [Mechanism.NONE, Mechanism.DONTCARE, Mechanism.SPAN]
            self.gates += [Mechanism.INFORM] if options.triple_copy else []
            self.gates += [Mechanism.REFER] if options.triple_copy and any(schema.refer_source_indices) else []
            self.gates += BOOLEAN_GATES if self.boolean_values else []
        categorical_slots = [slot for slot in schema.slots if slot.values and options.categorical_tokens]
        self.categorical_slot_keys = [slot.key for slot in categorical_slots]
        self.value_rows: list[tuple[str, SlotClass]] = [
            (slot.key, slot_class)
            for slot in categorical_slots
            for slot_class in (
                (Mechanism.NONE, ""),
                (Mechanism.DONTCARE, ""),
                *((Mechanism.CATEGORICAL, value) for value in slot.values),
            )
        ]
        self.task_tokens = [*(["intent"] if options.intent_token else []), *self.categorical_slot_keys]

    def is_gate_allowed(self, slot_key: str, gate: str) -> bool:
        """Return whether `slot_key` may take `gate`: only boolean slots take boolean gates, and they never copy."""
        return (
            bool(self.checkpoint_config)
            or gate in (Mechanism.NONE, Mechanism.DONTCARE)
            or (gate in BOOLEAN_GATES) == (slot_key in self.boolean_values)
        )
