"""The `network` section of `config.json`: what each method needs to rebuild and run its network."""

from dataclasses import dataclass, field

from trippy_dst.core.json_fields import Count, PositiveFloat, PositiveInt

STREAMING_METHOD = "streamed"
SCHEMA_GUIDED_METHOD = "schema-guided"


@dataclass(frozen=True, kw_only=True)
class EncoderConfig:
    """The dimensions of a BERT-like encoder, under Hugging Face's names."""

    vocab_size: PositiveInt = field(metadata={"json_key": "vocabulary"})
    embedding_size: PositiveInt = field(metadata={"json_key": "embedding"})
    hidden_size: PositiveInt = field(metadata={"json_key": "size"})
    num_attention_heads: PositiveInt = field(metadata={"json_key": "heads"})
    intermediate_size: PositiveInt = field(metadata={"json_key": "inner"})
    num_hidden_layers: PositiveInt = field(metadata={"json_key": "layers"})
    layer_norm_eps: PositiveFloat = field(metadata={"json_key": "epsilon"})
    local_layers: Count | None = None
    """Overrides the default of `num_local_layers`."""

    @property
    def num_local_layers(self) -> int:
        """The number of lower layers that attend within one chunk and need no KV cache; half by default."""
        return self.num_hidden_layers // 2 if self.local_layers is None else self.local_layers


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The fields that the network configs of all methods share."""

    encoder: EncoderConfig


@dataclass(frozen=True, kw_only=True)
class StreamingNetworkConfig(NetworkConfig):
    """The network config of the streaming and the schema-guided method."""

    receptive_field_windows: PositiveInt = field(metadata={"json_key": "windows_deep"})
    """The number of stacked layers that attend to an attention window. The decoder counts as one."""
    long_system_turns: bool | None = None
    """Whether a fixed-slot network was trained on padded system turns. Otherwise it reads only their last chunk."""
