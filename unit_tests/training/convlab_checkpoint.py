"""A tiny TripPy checkpoint whose weights are seeded by their names, and a recorder of ConvLab's outputs for it.

To record `convlab_checkpoint.json` again, run this file where convlab 3.0.1 and transformers 4.24 are installed.
"""

import json
import sys
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import torch

RECORDING_PATH = Path(__file__).with_suffix(".json")
STATE = {
    "hotel": {"name": "", "parking": "", "book day": ""},
    "restaurant": {"name": "", "food": ""},
    "taxi": {"destination": ""},
}
SLOTS = ["hotel-name", "hotel-parking", "hotel-book_day", "restaurant-name", "restaurant-food", "taxi-dest"]
ACT_SLOTS = ["hotel-addr", "hotel-none", "general-bye"]
CLASSES = ["none", "dontcare", "copy_value", "true", "false", "refer", "inform", "request"]
MAX_TOKENS = 48
_OFFERS = [
    ["recommend", "hotel", "name", "maple lodge"],
    ["select", "restaurant", "name", "greek mill"],
    ["select", "restaurant", "name", "thai lodge"],
    ["inform", "taxi", "destination", "mill road"],
    ["inform", "hotel", "address", "mill road"],
]
DIALOGUE = [
    ("", [], "I need a Hotel with parking and greek food on monday"),
    ("Maple Lodge is on mill road", _OFFERS, "book it on friday and a taxi"),
    ("Greek or thai?", _OFFERS[1:3], "I need thai food at the Maple Lodge on monday"),
    ("", [], "a taxi to the hotel on mill road"),
    ("It is at 12:30 (friday).", _OFFERS[:1], "It's the café?! Bye"),
    ("the lodge is greek", _OFFERS[3:], "book the hotel with parking on friday and food"),
]
"""The system utterance, system acts and user utterance of each turn."""
_WORDS = sorted({word for turn in DIALOGUE for word in f"{turn[0]} {turn[2]}".lower().split() if word.isalpha()})


def generate_weights(shapes):
    """Return random tensors of `shapes`, with biases that limit each head to the classes that ConvLab handles."""
    tensors = {}
    for name, shape in shapes.items():
        values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        tensors[name] = torch.tensor(values * 0.4 + name.endswith("LayerNorm.weight"), dtype=torch.float32)
    for slot in SLOTS + ACT_SLOTS:
        slot_classes = ["true", "false"] if slot == "hotel-parking" else ["dontcare", "copy_value", "refer", "inform"]
        allowed = ["none", *(["request"] if slot in ACT_SLOTS else slot_classes)]
        tensors[f"class_{slot}.bias"] = torch.tensor([0.0 if name in allowed else -50.0 for name in CLASSES])
        sources = [other in SLOTS and other.split("-")[0] != slot.split("-")[0] for other in SLOTS + ACT_SLOTS]
        tensors[f"refer_{slot}.bias"] = torch.tensor([0.0 if source else -50.0 for source in [False, *sources]])
    return tensors


def write_tokenizer(directory, model_type):
    """Write a tokenizer in which each word of DIALOGUE is one token, and return its vocabulary size."""
    from tokenizers.pre_tokenizers import ByteLevel

    if model_type == "bert":
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_WORDS]
        (directory / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
        return len(tokens)
    merges = sorted({(index, f"Ġ{word[:index]}", word[index]) for word in _WORDS for index in range(len(word))})
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), *(a + b for _, a, b in merges), "<mask>"]
    (directory / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    (directory / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for _, a, b in merges), "utf-8")
    return len(tokens)


def write_checkpoint(directory, recorded):
    directory.mkdir()
    write_tokenizer(directory, recorded["config"]["model_type"])
    (directory / "config.json").write_text(json.dumps(recorded["config"]))
    torch.save(generate_weights(recorded["shapes"]), directory / "pytorch_model.bin")
    return directory


def _build_model(tracker, directory, model_type):
    config_class, model_class, _ = tracker.MODEL_CLASSES[model_type]
    config = config_class(
        vocab_size=write_tokenizer(directory, model_type),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=MAX_TOKENS + 2,
        dst_slot_list=SLOTS + ACT_SLOTS,
        dst_class_types=CLASSES,
        dst_class_labels=len(CLASSES),
        dst_max_seq_length=MAX_TOKENS,
        dst_class_aux_feats_inform=model_type == "roberta",
        dst_class_aux_feats_ds=True,
        dst_dropout_rate=0.3,
        dst_heads_dropout_rate=0.0,
        dst_class_loss_ratio=0.8,
        dst_token_loss_for_nonpointable=False,
        dst_refer_loss_for_nonpointable=False,
        dst_stack_token_logits=False,
    )
    model = model_class(config).eval()
    shapes = {name: list(weight.shape) for name, weight in model.named_parameters()}
    model.load_state_dict({**model.state_dict(), **generate_weights(shapes)})
    model.save_pretrained(directory)
    return model, {"config": json.loads((directory / "config.json").read_text()), "shapes": shapes}


def _serialize_logits(outputs):
    gates, starts, ends, refer = (torch.cat(list(heads.values())).double() for heads in outputs[2:6])
    span_logits = torch.stack([starts, ends], dim=1)
    sampled = {"gates": gates, "refer": refer, "first_pointers": span_logits[0]}
    return {"spans": span_logits.argmax(-1).tolist(), **{k: v.round(decimals=3).tolist() for k, v in sampled.items()}}


def _record_roberta(tracker, directory):
    _, recorded = _build_model(tracker, directory, "roberta")
    with mock.patch.object(tracker, "relative_import_module_from_unified_datasets", return_value={"state": STATE}):
        dst = tracker.TRIPPY(model_name=str(directory), model_path=str(directory), local_files_only=True)
    dst.init_session()
    dst.model.forward, calls, turns = mock.Mock(wraps=dst.model.forward), [], []
    dst.model.register_forward_hook(lambda _, __, outputs: calls.append(outputs))
    for system, acts, user in DIALOGUE:
        dst.state["history"] += [["sys", system or "null"], ["user", user]]
        dst.state["system_action"] = acts
        state = dst.update(user)
        ids = dst.model.forward.call_args.kwargs["input_ids"][0].tolist()
        turns.append(
            {"ids": ids, **_serialize_logits(calls[-1]), "belief": state["belief_state"], "acts": state["user_action"]}
        )
    return {**recorded, "turns": turns}


def _record_bert(tracker, directory):
    """ConvLab's tracker takes only RoBERTa, so its BERT model gets the second turn in the paper's input layout."""
    model, recorded = _build_model(tracker, directory, "bert")
    tokenizer = tracker.BertTokenizer.from_pretrained(directory)
    (_, _, earlier), (system, _, user) = DIALOGUE[:2]
    inputs = tokenizer(user, f"{system} [SEP] {earlier}", return_tensors="pt")
    filled = {slot: torch.tensor([int(slot == "hotel-parking")]) for slot in SLOTS + ACT_SLOTS}
    outputs = model(inputs["input_ids"], inputs["attention_mask"], inputs["token_type_ids"], diag_state=filled)
    return {**recorded, "turns": [{"ids": inputs["input_ids"][0].tolist(), **_serialize_logits(outputs)}]}


if __name__ == "__main__":
    sys.modules["sentence_transformers"] = mock.Mock()
    from convlab.dst.trippy import tracker

    records = {}
    for name, record in (("roberta", _record_roberta), ("bert", _record_bert)):
        with tempfile.TemporaryDirectory() as temporary_directory:
            records[name] = record(tracker, Path(temporary_directory))
    RECORDING_PATH.write_text(json.dumps(records, separators=(",", ":")) + "\n")
