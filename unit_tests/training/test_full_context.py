"""The full-context recipes on the toy domain: inputs, targets, losses, training and tracking."""

import json
import random
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from trippy_dst import ModelError, TripPyDST
from trippy_dst.cli import main
from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema, Slot, flatten_belief_state
from trippy_dst.data.registry import load_corpus
from trippy_dst.training.recipe import apply_overrides, load_recipe

TOY_SETTINGS = [
    "learning_rate=3e-3",
    "head_rate_factor=3",
    "batch_pieces=384",
    "dropout=0",
    "options.encoder_dropout=0",
]
OFFER = Turn("yes take that", "try ham ?", (Act("recommend", "pizza", "topping", "ham"),))
ORDER = Dialogue(
    0,
    (
        Turn("a small pizza with tuna", state={"pizza-topping": "tuna", "pizza-size": "small"}, intent="order"),
        replace(OFFER, state={"pizza-topping": "ham", "pizza-size": "small"}),
        Turn(
            "a vegan side with the same topping",
            state={"pizza-topping": "ham", "pizza-size": "small", "side-topping": "ham", "pizza-vegan": "yes"},
        ),
    ),
)


@pytest.fixture(scope="module")
def corpus(toy_data):
    return load_corpus(str(toy_data))


@pytest.fixture(scope="module")
def create_model(corpus, toy_encoder):
    def create(name, *overrides, schema=corpus.schema):
        from trippy_dst.training.modeling.trainable_model import TrainableModel

        return TrainableModel.from_pretrained(
            schema, apply_overrides(load_recipe(name), [f"encoder={toy_encoder}", *overrides])
        )

    return create


@pytest.fixture(scope="module")
def get_trained_directory(toy_data, toy_encoder, tmp_path_factory):
    directories = {}

    def train(name):
        if name not in directories:
            directories[name] = tmp_path_factory.mktemp(name)
            path_options = ["--data", str(toy_data), "--encoder", str(toy_encoder), "--out", str(directories[name])]
            epochs = "14" if name == "trippy" else "9"
            assert main(["train", "--recipe", name, "--epochs", epochs, *path_options, "--set", *TOY_SETTINGS]) == 0
        return directories[name]

    return train


def build_examples(model, dialogue=ORDER):
    return model.module.build_examples(dialogue, random.Random(0))


def decode_input(model, example):
    return " ".join(map(model.tokenizer.backend_tokenizer.id_to_token, example["pieces"][0]))


def get_gate_targets(model):
    return [[model.module.layout.gates[gate] for gate in example["gate_targets"]] for example in build_examples(model)]


@pytest.mark.parametrize(
    ("overrides", "history"),
    [
        ([], " yes take that try [UNK] ? a small pizza with tuna [SEP]"),
        (["options.masking=false"], " yes take that try ham ? a small pizza with tuna [SEP]"),
        (["options.history=false"], ""),
    ],
)
def test_input_order_is_user_system_then_reversed_history(create_model, overrides, history):
    model = create_model("trippy", *overrides)
    dialogue = replace(ORDER, turns=(*ORDER.turns[:2], replace(ORDER.turns[2], user="thanks", system="price ?")))
    example = build_examples(model, dialogue)[2]
    assert decode_input(model, example) == "[CLS] thanks [SEP] price ? [SEP]" + history
    assert example["pieces"][1].tolist() == [0, 0, 0] + [1] * (example["pieces"].shape[1] - 3)


def test_truncation_removes_the_oldest_turns(create_model):
    model = create_model("trippy", "options.max_pieces=16")
    text = decode_input(model, build_examples(model)[2])
    assert text == "[CLS] a vegan side with the same topping [SEP] [SEP] yes take that try [UNK] ?"


def test_padding_may_exceed_the_position_table(create_model):
    import torch

    from trippy_dst.training.datasets.collation import collate_examples

    model = create_model("trippy", "options.max_pieces=20")
    examples, module = build_examples(model), model.module.eval()
    unbatched_loss = sum(
        module({name: torch.tensor(array)[None] for name, array in example.items()}) for example in examples
    )
    batched_loss = module({name: torch.tensor(array) for name, array in collate_examples(examples).items()})
    assert batched_loss.item() == pytest.approx(unbatched_loss.item(), rel=1e-5)


def test_gate_span_and_refer_targets(create_model):
    model = create_model("trippy")
    assert get_gate_targets(model) == [
        ["span", "span", "none", "none"],
        ["inform", "none", "none", "none"],
        ["none", "none", "true", "refer"],
    ]
    first, _, last = build_examples(model)
    assert first["span_targets"].tolist() == [[5, 5], [2, 2], [-1, -1], [-1, -1]]
    assert last["refer_targets"].tolist() == [-1, -1, -1, 1]


@pytest.mark.parametrize(("earlier_spans", "expected"), [(True, [10, 10]), (False, [-1, -1])])
def test_earlier_spans_adds_a_span_target_and_keeps_the_none_gate(create_model, earlier_spans, expected):
    model = create_model("trippy", f"options.earlier_spans={earlier_spans}")
    example = build_examples(model)[1]
    assert decode_input(model, example).split()[10] == "small"
    assert (example["span_targets"][1].tolist(), get_gate_targets(model)[1][1]) == (expected, "none")


def test_offer_is_a_system_span_without_triple_copy(create_model):
    model = create_model("trippy", "options.triple_copy=false", "options.history=false")
    assert [gates[0] for gates in get_gate_targets(model)] == ["span", "span", "none"]
    assert build_examples(model)[1]["span_targets"][0].tolist() == [6, 6]


def test_inputs_do_not_leak_whether_an_offer_was_accepted(create_model):
    model = create_model("trippy")
    declined = replace(ORDER, turns=(ORDER.turns[0], replace(OFFER, state=ORDER.turns[0].state)))
    accepted_example, declined_example = build_examples(model)[1], build_examples(model, declined)[1]
    assert accepted_example["features"].tolist() == declined_example["features"].tolist() == [1, 0, 0, 0, 1, 1, 0, 0]
    assert accepted_example["pieces"].tolist() == declined_example["pieces"].tolist()
    assert not build_examples(create_model("trippy", "options.auxiliary_features=false"))[1]["features"].any()


def test_value_dropout_masks_span_tokens(create_model):
    model = create_model("trippy", "value_dropout=1")
    assert decode_input(model, build_examples(model)[0]).startswith("[CLS] a [UNK] pizza with [UNK] [SEP]")


def test_value_dropout_masks_tokens_independently(create_model):
    model = create_model("trippy", "value_dropout=0.5")
    order = Dialogue(0, (Turn("a pizza with ham tuna", state={"pizza-topping": "ham tuna"}),))
    texts = {decode_input(model, model.module.build_examples(order, random.Random(seed))[0]) for seed in range(30)}
    values = {text.removeprefix("[CLS] a pizza with ").partition(" [SEP]")[0] for text in texts}
    assert values == {"ham tuna", "[UNK] tuna", "ham [UNK]", "[UNK] [UNK]"}


def test_only_the_intent_token_is_initialized_from_cls(create_model):
    model = create_model("bdst-j")
    network = model.module.network
    cls_embedding = network.encoder.word_embeddings.weight[model.tokenizer.special_token_ids.cls]
    assert model.module.layout.task_tokens == ["intent", "pizza-size", "pizza-vegan"]
    assert [bool((token == cls_embedding).all()) for token in network.task_embeddings.weight] == [True, False, False]


# With every logit 0, a head's loss is the log of its class count. The turn has two spans among 8 tokens, and 4 slots.
_TRIPPY = (0.8 * 4 * np.log(7) + 0.1 * 2 * np.log(8)) / 4
_BERT_DST = (0.8 * 4 * np.log(3) + 0.2 * 2 * np.log(8)) / 4
_NON_CATEGORICAL = (0.8 * 2 * np.log(3) + 0.2 * np.log(8)) / 2
_BDST_C = 0.5 * np.log(8) + 0.5 * _NON_CATEGORICAL
_BDST_J = 0.5 * (0.2 * np.log(2) + 0.8 * _NON_CATEGORICAL) + 0.5 * _BDST_C


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("trippy", _TRIPPY),
        ("bert-dst", _BERT_DST),
        ("bdst-i", 0.2 * np.log(2) + 0.8 * _BERT_DST),
        ("bdst-c", _BDST_C),
        ("bdst-j", _BDST_J),
    ],
)
def test_losses_have_the_published_weights(create_model, name, expected):
    import torch

    from trippy_dst.training.modeling.full_context.loss import compute_full_context_loss

    model = create_model(name)
    batch = {name: torch.tensor(array)[None] for name, array in build_examples(model)[0].items()}
    logits = model.module.network(batch["pieces"], batch["features"])
    uniform_logits = logits._make(map(torch.zeros_like, logits))._replace(spans=torch.zeros(1, 4, 2, 8))
    batch["span_targets"] = batch["span_targets"].clamp(max=7)
    assert compute_full_context_loss(uniform_logits, batch, model.module.layout).item() == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(
    ("name", "mechanism", "intent"),
    [
        ("trippy", "span", None),
        ("bert-dst", "span", None),
        ("bdst-i", "span", "order"),
        ("bdst-c", "categorical", None),
        ("bdst-j", "categorical", "order"),
    ],
)
def test_each_recipe_trains_exports_and_tracks(get_trained_directory, name, mechanism, intent):
    dst = TripPyDST(get_trained_directory(name))
    state = dst.update("a large pizza with Olives")
    assert flatten_belief_state(state["belief_state"]) == {"pizza-topping": "olives", "pizza-size": "large"}
    assert (dst.info_dict["changes"]["pizza-size"]["mechanism"], dst.info_dict["intent"]) == (mechanism, intent)
    assert dst.update("any size is fine")["belief_state"]["pizza"]["size"] == "dontcare"
    assert (
        json.loads((get_trained_directory(name) / "config.json").read_text())["provenance"]["export"]["same_state"]
        > 0.9
    )


def test_trippy_uses_all_three_copies_and_resumes_from_a_cache(get_trained_directory):
    dst, resumed = TripPyDST(get_trained_directory("trippy")), TripPyDST(get_trained_directory("trippy"))
    dst.update("a small pizza with tuna")
    dst.update("yes take that", "try our special ?", [["recommend", "pizza", "topping", "anchovies"]])
    assert dst.info_dict["changes"]["pizza-topping"]["mechanism"] == "inform"
    resumed.from_cache(json.loads(json.dumps(dst.to_cache())))
    for tracker in (dst, resumed):
        assert tracker.update("a side with the same topping")["belief_state"]["side"]["topping"] == "anchovies"
    assert resumed.info_dict == dst.info_dict
    assert dst.update("make it vegan")["belief_state"]["pizza"]["vegan"] == "yes"


def test_tracking_accepts_any_text_without_importing_torch(get_trained_directory):
    code = (
        "import sys; from trippy_dst import TripPyDST; dst = TripPyDST(sys.argv[1])\n"
        "for text in ('', 'ham ' * 2000, '\\ud83d İ [SEP]', 'thanks'): dst.update(text, text)\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code, get_trained_directory("trippy")]).returncode == 0


def test_adapt_to_schema_keeps_the_heads_of_shared_slots(create_model, corpus):
    base = create_model("bdst-j")
    schema = replace(corpus.schema, slots=(Slot("pizza-base", values=("thin",)), *corpus.schema.slots))
    adapted = base.adapt_to_schema(schema, load_recipe("bdst-j")).module.network
    assert (adapted.span_head.weight[2:] == base.module.network.span_head.weight).all()
    assert (adapted.task_embeddings.weight[[0, 2, 3]] == base.module.network.task_embeddings.weight).all()
    with pytest.raises(InputError, match="pass the --recipe"):
        base.adapt_to_schema(schema, load_recipe("default"))
    with pytest.raises(InputError, match=r"starting model has options\.intent_token=True"):
        base.adapt_to_schema(schema, load_recipe("bdst-c"))


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [
        ("trippy", "options.max_pieces=600", "the encoder has 512 positions"),
        ("bdst-i", "seed=0", "needs intents"),
        ("bdst-c", "seed=0", 'needs slots with "values"'),
    ],
)
def test_options_that_do_not_fit_the_encoder_or_schema_are_rejected(create_model, name, override, message):
    with pytest.raises(InputError, match=message):
        create_model(name, override, schema=Schema((Slot("pizza-topping"),)))


def test_sorted_config_keys_load_with_a_layout_and_fail_without(get_trained_directory, tmp_path):
    directory = shutil.copytree(get_trained_directory("trippy"), tmp_path / "model")
    config, expected = json.loads((directory / "config.json").read_text()), TripPyDST(directory).model.schema
    (directory / "config.json").write_text(json.dumps(config, sort_keys=True))
    assert TripPyDST(directory).model.schema == expected
    del config["layout"]
    (directory / "config.json").write_text(json.dumps(config))
    assert TripPyDST(directory).model.schema == expected
    (directory / "config.json").write_text(json.dumps(config, sort_keys=True))
    with pytest.raises(ModelError, match="keys were sorted"):
        TripPyDST(directory)
