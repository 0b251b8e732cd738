"""Converting ConvLab's checkpoints, against the outputs of ConvLab's own code for the same weights."""

import json
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from trippy_dst import TripPyDST  # noqa: E402
from trippy_dst.adapters.trippy_slots import to_unified_slot_key  # noqa: E402
from trippy_dst.cli import main  # noqa: E402
from trippy_dst.core.dialogue import Act, Turn  # noqa: E402
from trippy_dst.core.errors import ModelError, TripPyError  # noqa: E402
from trippy_dst.core.schema import flatten_belief_state  # noqa: E402
from trippy_dst.inference.model import load_model  # noqa: E402
from trippy_dst.inference.onnx_backend import OnnxBackend  # noqa: E402
from trippy_dst.inference.streaming.kv_cache import SessionKVCache  # noqa: E402
from unit_tests.training.convlab_checkpoint import CLASSES, DIALOGUE, RECORDING_PATH, SLOTS, STATE, write_checkpoint  # noqa: E402

RECORDED = json.loads(RECORDING_PATH.read_text())
UTTERANCES = [(system, user) for system, _, user in DIALOGUE]
TURNS = [Turn(user, system, tuple(Act(*act) for act in acts)) for system, acts, user in DIALOGUE]
STATES = [{}, *(flatten_belief_state(turn["belief"]) for turn in RECORDED["roberta"]["turns"])]


def export_checkpoint(directory, model_type, *options):
    source = write_checkpoint(directory / "convlab", RECORDED[model_type])
    assert main(["export", str(source), "--out", str(directory / "converted"), "--precision", "fp32", *options]) == 0
    return directory / "converted"


@pytest.fixture(scope="module")
def roberta(tmp_path_factory):
    """With plain text slots, so that no value is normalized."""
    directory = tmp_path_factory.mktemp("roberta")
    slots = {f"{domain}-{name}": {} for domain in STATE for name in STATE[domain]}
    (directory / "schema.json").write_text(json.dumps({"slots": slots | {"hotel-parking": {"kind": "boolean"}}}))
    return export_checkpoint(directory, "roberta", "--schema", str(directory / "schema.json"))


def assert_same_logits(directory, turn_index, state, expected):
    model = load_model(directory)
    context = model.predictor.feature_builder.build_features(
        UTTERANCES[:turn_index], UTTERANCES[turn_index], model.build_inform_memory(TURNS[turn_index]), state
    )
    assert context.inputs["pieces"][0].tolist() == expected["ids"]
    outputs = OnnxBackend(directory / "model.onnx").run({name: array[None] for name, array in context.inputs.items()})
    gates, spans, refer = (output[0] for output in outputs[:3])
    for name, actual in {"gates": gates, "refer": refer, "first_pointers": spans[0]}.items():
        np.testing.assert_allclose(actual, expected[name], atol=1e-3)
    assert spans.argmax(-1).tolist() == expected["spans"]


@pytest.mark.parametrize("turn_index", range(len(DIALOGUE)))
def test_roberta_matches_convlab_input_ids_and_logits(roberta, turn_index):
    assert_same_logits(roberta, turn_index, STATES[turn_index], RECORDED["roberta"]["turns"][turn_index])


def test_bert_matches_convlab_logits_and_tracks_multiwoz(tmp_path):
    directory = export_checkpoint(tmp_path, "bert")
    assert_same_logits(directory, 1, {"hotel-parking": "yes"}, RECORDED["bert"]["turns"][0])
    belief = TripPyDST(directory).update(DIALOGUE[0][2])["belief_state"]
    assert {"book day", "price range"} <= belief["hotel"].keys()


def test_slot_updates_and_user_acts_match_convlab(roberta):
    """Random span heads also select spans across utterances, which only ConvLab copies; those are skipped."""
    model, compared = load_model(roberta), set()
    slot_keys = [to_unified_slot_key(slot, model.schema) for slot in SLOTS]
    for turn_index, expected in enumerate(RECORDED["roberta"]["turns"]):
        prediction = model.track_turn(UTTERANCES[:turn_index], TURNS[turn_index], STATES[turn_index], SessionKVCache())
        gates = [CLASSES[gate] for gate in np.argmax(expected["gates"], axis=1)]
        for slot_key, gate, source in zip(slot_keys, gates, np.argmax(expected["refer"], axis=1) - 1, strict=False):
            value = STATES[turn_index + 1].get(slot_key, "")
            if gate == "copy_value" and value and not any(value in text.lower() for text in sum(UTTERANCES, ())):
                continue
            # ConvLab generates a phrase for an empty source, and follows chains of references in its own order.
            if gate == "refer" and (slot_keys[source] not in STATES[turn_index + 1] or gates[source] == "refer"):
                continue
            assert prediction.state.get(slot_key, "") == value, (turn_index, slot_key, gate)
            compared.add((gate, value != STATES[turn_index].get(slot_key, "")))
        informed_domains = {act.domain for act in prediction.user_acts if act.value}
        # An inform act without a slot is omitted when the turn also fills one of its slots.
        expected_acts = [
            act for act in expected["acts"] if act[0] != "inform" or not (act[2] or act[1] in informed_domains)
        ]
        assert [list(act) for act in prediction.user_acts if not act.value] == expected_acts
    assert {gate for gate, changed in compared if changed} == {"dontcare", "copy_value", "true", "inform", "refer"}


def test_tracker_error_names_the_conversion_command(tmp_path):
    with pytest.raises(ModelError, match=r"trippy-dst export .*convlab --out"):
        TripPyDST(write_checkpoint(tmp_path / "convlab", RECORDED["roberta"]))


class FileCreatingPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickled_code_is_not_executed(tmp_path, capsys):
    source = write_checkpoint(tmp_path / "convlab", RECORDED["bert"])
    torch.save({"weight": FileCreatingPickle(tmp_path / "ran")}, source / "pytorch_model.bin")
    assert main(["export", str(source), "--out", str(tmp_path / "converted")]) == 1
    assert "holds more than tensors" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "electra"}, "only bert and roberta"),
        ({"vocab_size": 9}, "--tokenizer"),
        ({"dst_class_types": ["none", "guess"]}, "unknown class 'guess'"),
        ({"dst_slot_list": ["movie"]}, "--schema"),
        ({"dst_class_aux_feats_inform": True}, "do not fit|lacks 'inform_projection"),
        ({"dst_class_aux_feats_ds": False}, "do not fit"),
    ],
)
def test_inconsistent_checkpoint_is_rejected(tmp_path, change, message):
    from trippy_dst.training.export.convlab_checkpoint import convert_checkpoint

    recorded = {**RECORDED["bert"], "config": RECORDED["bert"]["config"] | change}
    with pytest.raises(TripPyError, match=message):
        convert_checkpoint(write_checkpoint(tmp_path / "convlab", recorded))


def test_conversion_in_place_is_rejected(tmp_path, capsys):
    source = write_checkpoint(tmp_path / "convlab", RECORDED["bert"])
    assert main(["export", str(source), "--out", str(source), "--overwrite"]) == 1
    assert "choose another --out" in capsys.readouterr().err
