"""The model directory: `config.json`, `tokenizer.json`, `model.onnx`, and after training `weights.safetensors`."""

import shlex
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from tokenizers import Tokenizer

from trippy_dst.core.errors import InputError, ModelError
from trippy_dst.core.files import read_json, write_json
from trippy_dst.core.json_fields import parse_settings, serialize_settings
from trippy_dst.core.schema import Schema
from trippy_dst.core.schema_formats import parse_schema, serialize_schema
from trippy_dst.inference.decoding import Thresholds
from trippy_dst.inference.full_context.config import FULL_CONTEXT_METHOD, FullContextNetworkConfig
from trippy_dst.inference.network_config import (
    SCHEMA_GUIDED_METHOD,
    STREAMING_METHOD,
    NetworkConfig,
    StreamingNetworkConfig,
)
from trippy_dst.inference.schema_layout import apply_layout, build_layout, check_row_indices
from trippy_dst.inference.tokenization import SpecialTokenIds, TurnTokenizer

MODEL_FORMAT = 2
"""Format 1 differs only in the tensor names of the weights and the graph."""
BUNDLED_MODEL_DIRECTORY = Path(__file__).parent.parent / "bundled"
SCHEMA_GUIDED_MODEL_DIRECTORY = BUNDLED_MODEL_DIRECTORY / "schema_guided"
CONFIG_NAME = "config.json"
TOKENIZER_NAME = "tokenizer.json"
ONNX_MODEL_NAME = "model.onnx"
WEIGHTS_NAME = "weights.safetensors"
NETWORK_CONFIG_TYPES: dict[str, type[NetworkConfig]] = {
    STREAMING_METHOD: StreamingNetworkConfig,
    SCHEMA_GUIDED_METHOD: StreamingNetworkConfig,
    FULL_CONTEXT_METHOD: FullContextNetworkConfig,
}
_CONVLAB_CONFIG_KEY = "dst_slot_list"


class ExportCheck(TypedDict):
    """The comparison of an exported graph with the torch network."""

    precision: str
    turns: int
    same_state: float
    """The ratio of turns with equal states."""
    jga: NotRequired[float]
    torch_jga: NotRequired[float]


class Provenance(TypedDict, total=False):
    """How a model was produced. It is informational: loading a model does not depend on it."""

    data: str
    dialogues: int
    recipe: dict[str, Any]
    """The recipe in the JSON form of the release that trained the model."""
    minutes: float
    validation_scorer: str
    validation_jga_by_epoch: list[float]
    initial_validation_jga: float
    started_from: Provenance
    converted_from: str
    export: ExportCheck


@dataclass(frozen=True)
class ModelConfig:
    """The content of `config.json`."""

    method: str
    schema: Schema
    special_token_ids: SpecialTokenIds
    network: NetworkConfig
    """An instance of `NETWORK_CONFIG_TYPES[method]`."""
    thresholds: Thresholds = field(default_factory=Thresholds)
    provenance: Provenance = field(default_factory=Provenance)
    checksums: dict[str, int] = field(default_factory=dict)
    """The CRC-32 of each file by name. A corrupted file or one from another model could load and give wrong states."""

    def save(self, directory: Path) -> None:
        """Write `config.json` in the current format to `directory`."""
        content = {
            "format": MODEL_FORMAT,
            "method": self.method,
            "provenance": self.provenance,
            "checksums": self.checksums,
            "network": serialize_settings(self.network),
            "special": self.special_token_ids._asdict(),
            "thresholds": serialize_settings(self.thresholds),
            # A schema-guided graph does not depend on the schema, which may therefore be edited.
            **({} if self.method == SCHEMA_GUIDED_METHOD else {"layout": build_layout(self.schema)}),
            "schema": serialize_schema(self.schema),
        }
        write_json(directory / CONFIG_NAME, content)

    @classmethod
    def load(cls, directory: Path) -> ModelConfig:
        """Read `config.json` from `directory`; raise ModelError if it is missing, invalid or of a newer format."""
        path = require_model_file(directory, CONFIG_NAME)
        try:
            content = read_json(path)
            if _CONVLAB_CONFIG_KEY in content:
                raise ModelError(
                    f"{directory} is a TripPy checkpoint in ConvLab's layout: convert it with "
                    f"`trippy-dst export {shlex.quote(str(directory))} --out DIRECTORY`, then load DIRECTORY"
                )
            if content["format"] > MODEL_FORMAT:
                raise ModelError(
                    f"{directory} has model format {content['format']}, and this release reads up to {MODEL_FORMAT}: "
                    "upgrade trippy-dst"
                )
            if (method := content["method"]) not in NETWORK_CONFIG_TYPES:
                raise ModelError(f"{path} has the unknown method {method!r}: upgrade trippy-dst")
            return cls(
                method,
                _load_schema(directory, content),
                SpecialTokenIds(**content["special"]),
                parse_settings(NETWORK_CONFIG_TYPES[method], content["network"], f"'network' of {path}"),
                parse_settings(Thresholds, content["thresholds"], f"'thresholds' of {path}"),
                content["provenance"],
                dict(content["checksums"]),
            )
        except InputError as error:
            raise ModelError(str(error)) from None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(
                f"{path} is damaged, or not a trippy-dst config ({type(error).__name__}: {error})"
            ) from None


def _load_schema(directory: Path, content: dict[str, Any]) -> Schema:
    """Return the schema of the config `content` in the graph's order, or raise ModelError if it does not fit."""
    if content["method"] == SCHEMA_GUIDED_METHOD and content["schema"].get("slots") == {}:
        return Schema(())
    schema = parse_schema(content["schema"], str(directory / CONFIG_NAME))
    try:
        if "layout" in content:
            return apply_layout(schema, content["layout"])
        _check_schema_without_layout(directory, content, schema)
    except InputError as error:
        raise build_mismatch_error(directory, str(error)) from None
    return schema


def _check_schema_without_layout(directory: Path, content: dict[str, Any], schema: Schema) -> None:
    """Check a config that version 0.1.0 wrote, in which the order of the keys is the order of the slots."""
    if content["method"] == STREAMING_METHOD and (directory / ONNX_MODEL_NAME).is_file():
        graph = (directory / ONNX_MODEL_NAME).read_bytes()
        # `verify_model_file` reports a damaged graph.
        if zlib.crc32(graph) == content["checksums"].get(ONNX_MODEL_NAME):
            check_row_indices(schema, graph)
    # A full-context graph does not record the slot order, and a converted checkpoint lists it under "network".
    # `save` never sorted the top-level keys, so if they are sorted, another program sorted the slots too.
    depends_on_key_order = content["method"] == FULL_CONTEXT_METHOD and "converted" not in content["network"]
    if depends_on_key_order and len(schema.slots) > 1 and list(content) == sorted(content):
        raise InputError("its keys were sorted, which loses the order of the slots")


def build_mismatch_error(directory: Path, cause: str) -> ModelError:
    """Return the error for a config in `directory` that does not match the network, with `cause` as the detail."""
    return ModelError(
        f"{directory / CONFIG_NAME} does not fit the trained network: {cause}. Restore the original file; "
        "to change slots, values, acts or intents, train a model with the new schema"
    )


def is_convlab_checkpoint(directory: Path) -> bool:
    """Return whether `directory` holds a TripPy checkpoint in ConvLab's layout."""
    content = read_json(require_model_file(directory, CONFIG_NAME))
    return isinstance(content, dict) and _CONVLAB_CONFIG_KEY in content


def require_model_file(directory: Path, file_name: str) -> Path:
    """Return the path of `file_name`; raise ModelError if it is not in `directory`."""
    if not directory.is_dir():
        raise ModelError(f"there is no model directory at {directory}")
    if not (directory / file_name).is_file():
        raise ModelError(f"the model directory {directory} lacks {file_name}")
    return directory / file_name


def compute_checksum(path: Path) -> int:
    """Return the CRC-32 of the file at `path`."""
    return zlib.crc32(path.read_bytes())


def verify_model_file(directory: Path, file_name: str, config: ModelConfig) -> Path:
    """Return the path of `file_name` in `directory`; raise ModelError unless it has the checksum in `config`."""
    path = require_model_file(directory, file_name)
    if compute_checksum(path) != config.checksums.get(file_name):
        raise ModelError(f"{path} is damaged, or belongs to another model: its checksum differs from {CONFIG_NAME}'s")
    return path


def load_tokenizer(directory: Path, config: ModelConfig) -> TurnTokenizer:
    """Load the tokenizer in `directory`, with the checksum and special token ids in `config`."""
    path = verify_model_file(directory, TOKENIZER_NAME, config)
    try:
        return TurnTokenizer(Tokenizer.from_file(str(path)), config.special_token_ids)
    except Exception as error:  # tokenizers raises plain Exception
        raise ModelError(f"{path} is damaged: {error}") from None
