"""The streaming encoder, and its initialization from Hugging Face models."""

from dataclasses import replace

import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

import transformers  # noqa: E402

from trippy_dst import InputError  # noqa: E402
from trippy_dst.core.schema import Schema, Slot  # noqa: E402
from trippy_dst.training.modeling.hf_loading import convert_encoder  # noqa: E402
from trippy_dst.training.modeling.layers import KeyValueCache  # noqa: E402
from trippy_dst.training.modeling.streaming.network import MAX_POSITIONS, StreamingEncoder  # noqa: E402
from trippy_dst.training.modeling.trainable_model import TrainableModel  # noqa: E402
from trippy_dst.training.recipe import parse_recipe  # noqa: E402


def create_hf_model(architecture="Bert"):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.AutoModel.from_config(getattr(transformers, f"{architecture}Config")(**sizes)).eval()


def pack_tokens(chunk_indices):
    """Return `packed_inputs` and `distance` for tokens 5, 6, ... in the chunks `chunk_indices`."""
    chunk_indices = torch.tensor(chunk_indices)
    position_ids = torch.arange(len(chunk_indices))
    packed_inputs = torch.stack([position_ids + 5, torch.zeros_like(position_ids), position_ids, chunk_indices])
    distance = (torch.arange(chunk_indices.max() + 1)[:, None] - chunk_indices).clamp(min=-1)
    return packed_inputs[None], distance[None].float()


@pytest.mark.parametrize("architecture", ["Bert", "Roberta", "DistilBert", "Electra"])
def test_encoder_matches_the_pretrained_model_on_one_chunk(architecture):
    hf_model = create_hf_model(architecture)
    config, weights = convert_encoder(hf_model, MAX_POSITIONS, type_vocab_size=4)
    encoder = StreamingEncoder(config, 0.0, type_vocab_size=4)
    encoder.load_state_dict(weights)
    packed_inputs, distance = pack_tokens([0] * 9)
    expected = hf_model(packed_inputs[:, 0]).last_hidden_state
    torch.testing.assert_close(encoder(packed_inputs, distance, KeyValueCache()), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("local_layers", "cached_tensor_count"), [(None, 2), (0, 4), (2, 0)])
def test_only_the_layers_above_the_local_ones_use_the_cache(local_layers, cached_tensor_count):
    config, _ = convert_encoder(create_hf_model(), MAX_POSITIONS)
    cache = KeyValueCache()
    StreamingEncoder(replace(config, local_layers=local_layers), 0.0)(*pack_tokens([0, 0, 1]), cache)
    assert len(cache.present) == cached_tensor_count


def test_batch_with_different_chunk_boundaries_equals_single_examples():
    encoder = StreamingEncoder(convert_encoder(create_hf_model(), MAX_POSITIONS)[0], 0.0)
    examples = [pack_tokens([0, 0, 0, 1, 2]), pack_tokens([0, 1, 1, 2, 2])]
    expected = torch.cat([encoder(*example, KeyValueCache()) for example in examples])
    torch.testing.assert_close(encoder(*map(torch.cat, zip(*examples, strict=True)), KeyValueCache()), expected)


@pytest.fixture
def create_module(toy_encoder):
    def create(**options):
        recipe = parse_recipe({"encoder": str(toy_encoder), "options": options})
        return TrainableModel.from_pretrained(Schema((Slot("pizza-topping"),)), recipe).module

    return create


def test_dropped_layers_are_the_top_layers(create_module):
    all_layers = create_module().network.encoder.layers
    kept_layers = create_module(dropped_layers=1).network.encoder.layers
    torch.testing.assert_close(kept_layers.state_dict(), all_layers[:-1].state_dict())
    with pytest.raises(InputError, match="dropped_layers must be from 0 to 1"):
        create_module(dropped_layers=2)


def test_frozen_layers_leave_only_the_upper_pretrained_layers_trainable(create_module):
    module = create_module(frozen_layers=1)
    trainable = {parameter for parameter in module.get_pretrained_parameters() if parameter.requires_grad}
    assert trainable == set(module.network.encoder.layers[1].parameters())
