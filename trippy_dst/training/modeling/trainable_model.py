"""A method's torch module with its config and tokenizer: creation, loading, and conversion for inference."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from trippy_dst.core.errors import InputError, ModelError
from trippy_dst.core.files import write_atomically
from trippy_dst.core.schema import Schema
from trippy_dst.inference.model import Model
from trippy_dst.inference.model_directory import (
    ONNX_MODEL_NAME,
    WEIGHTS_NAME,
    ModelConfig,
    build_mismatch_error,
    load_tokenizer,
    verify_model_file,
)
from trippy_dst.inference.tokenization import TurnTokenizer
from trippy_dst.training.modeling.hf_loading import load_pretrained_encoder, load_pretrained_tokenizer
from trippy_dst.training.modeling.migration import migrate_weights
from trippy_dst.training.modeling.onnx_weights import load_onnx_weights
from trippy_dst.training.modeling.registry import MODULE_TYPES
from trippy_dst.training.modeling.torch_backend import TorchBackend
from trippy_dst.training.modeling.trainable_module import TrainableModule
from trippy_dst.training.recipe import Recipe


@dataclass
class TrainableModel:
    """A model in torch, for training and export."""

    config: ModelConfig
    tokenizer: TurnTokenizer
    module: TrainableModule

    @classmethod
    def from_pretrained(cls, schema: Schema, recipe: Recipe) -> TrainableModel:
        """Return a model for `schema` with the pretrained encoder of `recipe` and randomly initialized heads."""
        module_type = MODULE_TYPES[recipe.method]
        network_config, weights = module_type.convert_pretrained(load_pretrained_encoder(recipe.encoder), recipe)
        tokenizer = load_pretrained_tokenizer(recipe.encoder)
        module = module_type(schema, tokenizer, network_config, recipe)
        module.load_pretrained_weights(weights)
        config = ModelConfig(recipe.method, module.schema, tokenizer.special_token_ids, network_config)
        return cls(config, tokenizer, module)

    @classmethod
    def load(cls, directory: Path) -> TrainableModel:
        """Load the model in `directory` with default training settings; `adapt_to_schema` applies a recipe's.

        Without `weights.safetensors`, the weights are recovered from the ONNX graph, with its rounding.
        """
        config = ModelConfig.load(directory)
        tokenizer = load_tokenizer(directory, config)
        module = MODULE_TYPES[config.method](config.schema, tokenizer, config.network, Recipe(method=config.method))
        try:
            if (directory / WEIGHTS_NAME).is_file():
                module.load_state_dict(migrate_weights(read_tensors(directory / WEIGHTS_NAME)))
            else:
                graph_path = verify_model_file(directory, ONNX_MODEL_NAME, config)
                load_onnx_weights(module.build_export_graph().module, graph_path)
        except RuntimeError as error:
            raise build_mismatch_error(directory, f"{' '.join(str(error).split()):.200}") from None
        return cls(config, tokenizer, module)

    def adapt_to_schema(self, schema: Schema, recipe: Recipe) -> TrainableModel:
        """Return a copy to train on `schema` with `recipe`. It keeps the rows of shared slots, values and acts."""
        if recipe.method != self.config.method:
            raise InputError(
                f"the starting model's method is {self.config.method!r} and the recipe's is {recipe.method!r}: "
                "pass the --recipe that it was trained with"
            )
        module = type(self.module)(schema, self.tokenizer, self.config.network, recipe)
        weights, source_weights = module.state_dict(), self.module.state_dict()
        for name in weights.keys() & source_weights.keys():
            submodule = name.rpartition(".")[0]
            if submodule in module.row_names:
                source_indices = {row: index for index, row in enumerate(self.module.row_names[submodule])}
                for index, row in enumerate(module.row_names[submodule]):
                    if row in source_indices:
                        weights[name][index] = source_weights[name][source_indices[row]]
            elif weights[name].shape == source_weights[name].shape:
                weights[name].copy_(source_weights[name])
        config = ModelConfig(self.config.method, module.schema, self.config.special_token_ids, self.config.network)
        return TrainableModel(config, self.tokenizer, module)

    def to_inference_model(self) -> Model:
        """Return a `Model` that runs this module in torch, and put the module in evaluation mode."""
        return Model(self.config, self.tokenizer, TorchBackend(self.module.build_export_graph()))


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read the safetensors file at `path`; raise ModelError if it is damaged."""
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ModelError(f"{path} is damaged: {error}") from None


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Atomically write `tensors` and `metadata` to the safetensors file at `path`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(
            save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata)
        )
