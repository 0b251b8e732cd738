"""Loading a model directory."""

import shutil

import pytest

from trippy_dst import InputError, ModelError, TripPyDST
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY


def test_bundled_model_is_under_30_mb():
    assert sum(file.stat().st_size for file in BUNDLED_MODEL_DIRECTORY.iterdir()) < 30e6


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("model.onnx", lambda content: content[:-9] + b"x" * 9, "model.onnx is damaged"),
        ("tokenizer.json", lambda content: content[:100], "tokenizer.json is damaged"),
        ("config.json", lambda content: content[:100], "config.json: not valid JSON"),
        ("config.json", lambda content: b"[]", "config.json is damaged"),
        ("config.json", lambda content: content.replace(b'"format": ', b'"format": 9'), "upgrade trippy-dst"),
        ("config.json", lambda content: content.replace(b'"method": "', b'"method": "new-'), "unknown method"),
        ("config.json", lambda content: content.replace(b'"heads": ', b'"heads": -'), "'heads' of .*config.json"),
        ("config.json", lambda content: content.replace(b'"windows_deep"', b'"depth"'), "unknown field 'depth'"),
        ("model.onnx", None, "lacks model.onnx"),
    ],
)
def test_corrupted_or_missing_file_is_named(tmp_path, name, corrupt, message):
    directory = shutil.copytree(BUNDLED_MODEL_DIRECTORY, tmp_path / "model")
    content = (directory / name).read_bytes()
    (directory / name).unlink()
    if corrupt:
        (directory / name).write_bytes(corrupt(content))
    with pytest.raises(ModelError, match=message):
        TripPyDST(directory)


def test_missing_directory_and_unknown_device_are_named(tmp_path):
    with pytest.raises(ModelError, match="no model directory"):
        TripPyDST(tmp_path / "nothing")
    with pytest.raises(InputError, match="unknown device"):
        TripPyDST(device="abacus")
