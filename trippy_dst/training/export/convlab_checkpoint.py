"""Converting a TripPy checkpoint in ConvLab's layout to the full-context method, without running code from it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from trippy_dst.adapters.trippy_slots import build_request_act, get_boolean_values, to_unified_slot_key
from trippy_dst.core.errors import InputError, ModelError
from trippy_dst.core.files import read_json
from trippy_dst.core.schema import Schema
from trippy_dst.inference.full_context.config import FULL_CONTEXT_METHOD, ConvLabCheckpointConfig
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, CONFIG_NAME, ModelConfig, require_model_file
from trippy_dst.inference.tokenization import TurnTokenizer
from trippy_dst.training.modeling.full_context.model import FullContextModel
from trippy_dst.training.modeling.hf_loading import load_pretrained_tokenizer
from trippy_dst.training.modeling.trainable_model import TrainableModel, read_tensors
from trippy_dst.training.recipe import parse_recipe

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_DEFAULT_TOKENIZERS = {"bert": "google-bert/bert-base-uncased", "roberta": "FacebookAI/roberta-base"}
_TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "vocab.txt")
_GATES_BY_CLASS_TYPE = {"copy_value": "span"} | {
    gate: gate for gate in ("none", "dontcare", "inform", "refer", "true", "false", "request")
}


def convert_checkpoint(
    directory: Path, tokenizer_name: str | None = None, schema: Schema | None = None
) -> TrainableModel:
    """Return the checkpoint as a trainable model.

    Args:
        directory: holds `config.json`, and `model.safetensors` or `pytorch_model.bin`.
        tokenizer_name: a hub name or directory. The default is `directory` if it has a tokenizer, else the base model.
        schema: the slots to track; MultiWOZ's by default.
    """
    hf_config = read_json(directory / CONFIG_NAME)
    model_type = hf_config.get("model_type")
    if model_type not in _DEFAULT_TOKENIZERS:
        supported_types = " and ".join(_DEFAULT_TOKENIZERS)
        raise ModelError(f"{directory} holds a {model_type!r} model; only {supported_types} can be converted")
    has_tokenizer = any((directory / name).is_file() for name in _TOKENIZER_FILES)
    tokenizer_name = tokenizer_name or (str(directory) if has_tokenizer else _DEFAULT_TOKENIZERS[model_type])
    source_weights, tokenizer = _read_weights(directory), load_pretrained_tokenizer(tokenizer_name)
    schema = schema or ModelConfig.load(BUNDLED_MODEL_DIRECTORY).schema
    try:
        if (vocab_size := tokenizer.backend_tokenizer.get_vocab_size()) != hf_config["vocab_size"]:
            raise InputError(
                f"the checkpoint's vocabulary has {hf_config['vocab_size']:,} tokens and the tokenizer "
                f"{tokenizer_name!r} has {vocab_size:,}: pass the one it was trained with as --tokenizer"
            )
        checkpoint_config = _build_checkpoint_config(hf_config, schema, tokenizer)
        options = {"history": True, "auxiliary_features": True, "max_pieces": hf_config["dst_max_seq_length"]}
        recipe = parse_recipe({"method": FULL_CONTEXT_METHOD, "options": options})
        network_config, weights = FullContextModel.convert_pretrained(_build_encoder(hf_config, source_weights), recipe)
        if model_type == "roberta":
            # ConvLab passes no token type ids to RoBERTa.
            name = "network.encoder.token_type_embeddings.weight"
            weights[name] = weights[name][[0, 0]]
        network_config = replace(network_config, checkpoint_config=checkpoint_config)
        module = FullContextModel(_adapt_schema(schema, checkpoint_config), tokenizer, network_config, recipe)
        module.load_pretrained_weights(weights | _convert_heads(hf_config, source_weights))
    except InputError:
        raise
    except KeyError as error:
        raise ModelError(f"{directory} is an incomplete TripPy checkpoint: it lacks {error}") from None
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise ModelError(
            f"{directory}: the weights do not fit {CONFIG_NAME} ({' '.join(str(error).split()):.200})"
        ) from None
    config = ModelConfig(FULL_CONTEXT_METHOD, module.schema, tokenizer.special_token_ids, network_config)
    return TrainableModel(replace(config, provenance={"converted_from": directory.resolve().name}), tokenizer, module)


def _read_weights(directory: Path) -> dict[str, Tensor]:
    if (directory / "model.safetensors").is_file():
        return read_tensors(directory / "model.safetensors")
    path = require_model_file(directory, "pytorch_model.bin")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # a corrupted pickle can raise any exception
        raise ModelError(f"{path} is damaged, or holds more than tensors; it was not loaded") from None


def _build_checkpoint_config(
    hf_config: dict[str, Any], schema: Schema, tokenizer: TurnTokenizer
) -> ConvLabCheckpointConfig:
    slot_keys = [to_unified_slot_key(name, schema) for name in hf_config["dst_slot_list"]]
    if unknown_types := set(hf_config["dst_class_types"]) - _GATES_BY_CLASS_TYPE.keys():
        raise ModelError(f"the checkpoint has the unknown class {min(unknown_types)!r}")
    gates = [_GATES_BY_CLASS_TYPE[name] for name in hf_config["dst_class_types"]]
    missing_keys = [slot_key for slot_key in slot_keys if slot_key not in schema.slot_indices]
    if len(missing_keys) == len(slot_keys) or (missing_keys and "request" not in gates):
        raise InputError(
            f"the schema lacks the checkpoint's slot {missing_keys[0]!r}: pass one that has it as --schema"
        )
    separator_ids = closing_ids = [tokenizer.special_token_ids.sep]
    if hf_config["model_type"] == "roberta":
        # ConvLab tokenizes its input as one string, which leaves a space token before each `</s>`.
        closing_ids = [*tokenizer.backend_tokenizer.encode(" ").ids, *closing_ids]
        separator_ids = closing_ids * 2
    return ConvLabCheckpointConfig(
        slot_keys=slot_keys,
        gates=gates,
        boolean_values=get_boolean_values(schema),
        separator_ids=separator_ids,
        closing_ids=closing_ids,
    )


def _adapt_schema(schema: Schema, checkpoint: ConvLabCheckpointConfig) -> Schema:
    """Return `schema` with ConvLab's rules: any slot may refer to any other, and each head may give a user act."""
    tracked_keys = [slot_key for slot_key in checkpoint.slot_keys if slot_key in schema.slot_indices]
    slots = (replace(slot, refers_to=tuple(key for key in tracked_keys if key != slot.key)) for slot in schema.slots)
    acts = map(build_request_act, checkpoint.slot_keys) if "request" in checkpoint.gates else ()
    return Schema(tuple(slots), tuple(acts))


def _build_encoder(hf_config: dict[str, Any], source_weights: dict[str, Tensor]) -> PreTrainedModel:
    from transformers import BertModel, RobertaModel

    model_type, activation = hf_config["model_type"], hf_config.get("hidden_act", "gelu")
    if (activation, hf_config.get("position_embedding_type", "absolute")) != ("gelu", "absolute"):
        raise ModelError("only encoders with GELU and absolute positions can be converted")
    model_class = BertModel if model_type == "bert" else RobertaModel
    # Only numbers are passed, so that no entry of the config can name code to load.
    numeric_settings = {key: value for key, value in hf_config.items() if type(value) in (int, float)}
    model = model_class(model_class.config_class(**numeric_settings))
    model.load_state_dict({name: source_weights[f"{model_type}.{name}"] for name in model.state_dict()})
    return model


def _convert_heads(hf_config: dict[str, Any], source_weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the state dict of the heads, with ConvLab's projections of the auxiliary features folded in."""
    slots, hidden_size = hf_config["dst_slot_list"], hf_config["hidden_size"]

    def concatenate_heads(source_head: str, parameter: str) -> Tensor:
        return torch.cat([source_weights[f"{source_head}_{slot}.{parameter}"] for slot in slots]).float()

    weights = {f"network.span_head.{name}": concatenate_heads("token", name) for name in ("weight", "bias")}
    for head, source_head in (("gate", "class"), ("refer", "refer")):
        weight, bias = concatenate_heads(source_head, "weight"), concatenate_heads(source_head, "bias")
        remaining_columns, feature_weights = weight[:, hidden_size:], []
        for feature in ("inform", "ds"):
            if hf_config[f"dst_class_aux_feats_{feature}"]:
                columns, remaining_columns = remaining_columns[:, : len(slots)], remaining_columns[:, len(slots) :]
                feature_weights.append(columns @ source_weights[f"{feature}_projection.weight"].float())
                bias = bias + columns @ source_weights[f"{feature}_projection.bias"].float()
            else:
                feature_weights.append(torch.zeros(len(weight), len(slots)))
        if remaining_columns.numel():
            raise ValueError(f"the {source_head} heads have more auxiliary features than the config enables")
        weights[f"network.{head}_head.weight"], weights[f"network.{head}_head.bias"] = weight[:, :hidden_size], bias
        weights[f"network.{head}_feature_proj.weight"] = torch.cat(feature_weights, dim=1)
    return weights
