"""Training, resuming and exporting at toy size."""

import errno
import json
import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest

from trippy_dst import InputError, ModelError, TripPyDST
from trippy_dst.cli import main
from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.data.registry import load_corpus
from trippy_dst.inference.model import load_model
from trippy_dst.inference.streaming import kv_quantization
from trippy_dst.inference.streaming.kv_cache import SessionKVCache
from trippy_dst.training.recipe import Recipe

torch = pytest.importorskip("torch", reason="needs the train extra")

from trippy_dst.training import run, trainer  # noqa: E402
from trippy_dst.training.export import exporter  # noqa: E402
from trippy_dst.training.modeling import trainable_model  # noqa: E402


@pytest.fixture(scope="module")
def recipe(toy_encoder):
    settings = {"learning_rate": 2e-3, "head_rate_factor": 0.5, "batch_pieces": 256, "without_acts": 0.0}
    return Recipe(encoder=str(toy_encoder), epochs=8, dropout=0.0, **settings)


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory, toy_data, recipe):
    directory = tmp_path_factory.mktemp("trained")
    (directory / "recipe.json").write_text(json.dumps(asdict(recipe)))
    options = ["--data", str(toy_data), "--recipe", str(directory / "recipe.json"), "--out", str(directory / "model")]
    assert main(["train", *options]) == 0
    return directory / "model"


@pytest.fixture
def small_corpus(toy_data):
    corpus = load_corpus(str(toy_data))
    return replace(
        corpus, splits={"train": corpus.get_split("train")[:24], "validation": corpus.get_split("validation")[:2]}
    )


def test_trained_model_tracks_its_domain(trained_directory, toy_data, capsys):
    assert main(["evaluate", "--model", str(trained_directory), "--data", str(toy_data), "--json"]) == 0
    (report,) = json.loads(capsys.readouterr().out)["results"]
    assert report["scores"]["exact"]["jga"] > 0.85
    assert report["intent_accuracy"] > 0.9
    state = TripPyDST(trained_directory).update("a large pizza with tuna")
    assert state["belief_state"]["pizza"] == {"topping": "tuna", "size": "large", "vegan": ""}


def test_turn_by_turn_outputs_equal_batched_outputs_in_onnx_and_torch(
    trained_directory, toy_data, tmp_path, capsys, monkeypatch
):
    # A batched pass reads its own keys and values unrounded, so the comparison needs an exact cache.
    monkeypatch.setattr(
        kv_quantization, "_quantize_tensors", lambda tensors: (tensors, np.ones_like(tensors[:, :1, :, 0]))
    )
    assert main(["export", str(trained_directory), "--out", str(tmp_path), "--precision", "fp32", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["same_state"] == 1
    # The dialogue exceeds both the attention window and one forward pass.
    long_dialogue = Dialogue(
        "", tuple(turn for item in load_corpus(str(toy_data)).get_split("test") * 2 for turn in item.turns)
    )
    utterances = [(turn.system_text, turn.user) for turn in long_dialogue.turns]
    exported, kv_cache = load_model(tmp_path), SessionKVCache()
    memories = [InformMemory.from_acts(turn.system_acts, exported.schema) for turn in long_dialogue.turns]
    for model in (exported, trainable_model.TrainableModel.load(trained_directory).to_inference_model()):
        for index, (batched,) in enumerate(model.predictor.predict_dialogue(utterances, memories)):
            history = utterances[max(index - exported.predictor.max_history_turns, 0) : index]
            (single,) = exported.predictor.predict_turn(history, utterances[index], memories[index], {}, kv_cache)
            np.testing.assert_allclose(single.gate_probabilities, batched.gate_probabilities, atol=1e-3)
        assert [item.state for item in model.decode_dialogue(long_dialogue, model.predict_dialogue(long_dialogue))] == [
            item.state for item in exported.track_dialogue(long_dialogue)
        ]


def test_resumed_run_gives_the_weights_of_an_uninterrupted_run(small_corpus, recipe, tmp_path, monkeypatch):
    recipe = replace(recipe, epochs=2, dropout=0.1)
    monkeypatch.setattr(
        run, "write_model", lambda model, output_directory, *_, **__: final_weights.append(model.module.state_dict())
    )
    final_weights = []
    run.train_model(small_corpus, tmp_path / "uninterrupted", recipe)
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    step, steps = trainer.Trainer._train_step, iter(range(100))

    def run_step_or_interrupt(*arguments):
        if next(steps) in (2, 6):
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(trainer.Trainer, "_train_step", run_step_or_interrupt)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run.train_model(small_corpus, tmp_path / "resumed", recipe)
    with pytest.raises(InputError, match="differs in: seed"):
        run.train_model(small_corpus, tmp_path / "resumed", replace(recipe, seed=5))
    run.train_model(small_corpus, tmp_path / "resumed", recipe)
    torch.testing.assert_close(*final_weights, rtol=0, atol=0)


def test_time_budget_ends_the_run_and_writes_a_model(small_corpus, recipe, tmp_path):
    provenance = run.train_model(small_corpus, tmp_path, replace(recipe, epochs=1000), minutes=1e-6)
    assert len(provenance["validation_jga_by_epoch"]) == 1
    assert load_model(tmp_path).config.provenance == provenance


def test_limit_trains_on_the_first_dialogues(toy_data, toy_encoder, tmp_path, capsys):
    options = ["--data", str(toy_data), "--encoder", str(toy_encoder), "--epochs", "1", "--out", str(tmp_path / "out")]
    assert main(["train", *options, "--limit", "5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["dialogues"] == 5
    first_dialogues = tmp_path / "first"
    first_dialogues.mkdir()
    shutil.copy(toy_data / "schema.json", first_dialogues)
    for path in toy_data.glob("*.jsonl"):
        (first_dialogues / path.name).write_text("".join(path.read_text().splitlines(keepends=True)[:5]))
    assert main(["train", *options, "--data", str(first_dialogues), "--out", str(tmp_path / "expected")]) == 0
    torch.testing.assert_close(
        *(trainable_model.read_tensors(tmp_path / name / "weights.safetensors") for name in ("out", "expected"))
    )


def test_existing_model_is_kept_without_overwrite(trained_directory, toy_data, capsys):
    original_content = (trained_directory / "config.json").read_bytes()
    assert main(["train", "--data", str(toy_data), "--out", str(trained_directory)]) == 1
    assert main(["export", str(trained_directory), "--out", str(trained_directory)]) == 1
    assert capsys.readouterr().err.count("already exists") == 2
    assert (trained_directory / "config.json").read_bytes() == original_content


def test_full_disk_leaves_the_previous_export_unchanged(trained_directory, tmp_path, monkeypatch, capsys):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    output_directory = shutil.copytree(trained_directory, tmp_path / "out")
    original_content = {file.name: file.read_bytes() for file in output_directory.iterdir()}
    monkeypatch.setattr("trippy_dst.inference.model_directory.write_json", raise_disk_full)
    assert (
        main(["export", str(trained_directory), "--out", str(output_directory), "--precision", "fp32", "--overwrite"])
        == 1
    )
    assert f"{output_directory}: No space left" in capsys.readouterr().err
    assert {file.name: file.read_bytes() for file in output_directory.iterdir()} == original_content


def test_export_removes_the_staging_directory_of_a_killed_export(trained_directory, tmp_path):
    (tmp_path / ".export-a1b2_c3d").mkdir()
    (tmp_path / ".export-a1b2_c3d" / "model.onnx").write_bytes(b"partial")
    assert main(["export", str(trained_directory), "--out", str(tmp_path), "--precision", "fp32"]) == 0
    assert {file.name for file in tmp_path.iterdir()} == {"config.json", "model.onnx", "tokenizer.json"}


def test_failed_graph_check_keeps_the_weights_and_uses_fp32(small_corpus, recipe, tmp_path, monkeypatch, caplog):
    recipe, agreements = replace(recipe, epochs=1), iter([0.1, 0.1, 0.1, 1.0])
    monkeypatch.setattr(
        exporter, "compare_models", lambda *arguments: {"precision": arguments[-1], "same_state": next(agreements)}
    )
    with pytest.raises(ModelError, match=r"weights are in .*checkpoint\.safetensors"):
        run.train_model(small_corpus, tmp_path, recipe)
    assert [file.name for file in tmp_path.iterdir()] == ["checkpoint.safetensors"]
    assert run.train_model(small_corpus, tmp_path, recipe)["export"]["precision"] == "fp32"
    assert "int8 graph agrees with torch on only 10%" in caplog.text
    assert trainable_model.TrainableModel.load(tmp_path).config == load_model(tmp_path).config


def test_emulated_bf16_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert not trainer.has_native_bf16(torch.device("cuda"))


def test_adapt_to_schema_keeps_the_rows_of_shared_slots(trained_directory, recipe):
    base = trainable_model.TrainableModel.load(trained_directory)
    topping, size, *_ = base.config.schema.slots
    adapted = base.adapt_to_schema(
        replace(base.config.schema, slots=(replace(size, key="cola-size"), size, topping)), recipe
    )
    for module_name, row in (("query_embeddings", "slot pizza-size"), ("gate_head", "categorical large")):
        old, new = (
            getattr(item.module.network, module_name).weight[item.module.network.row_names[module_name].index(row)]
            for item in (base, adapted)
        )
        assert torch.equal(old, new)
