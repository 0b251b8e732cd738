"""ONNX Runtime's telemetry and device selection."""

import os
import subprocess
import sys

import onnxruntime
import pytest

from trippy_dst import InputError, TripPyDST


def run_python(arguments, home, **variables):
    """Run without the inherited environment, which holds ORT_DISABLE_TELEMETRY and may hold CI or XDG variables."""
    inherited = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "PYTHON", "TRIPPY"))}
    environment = {**inherited, "HOME": str(home), **variables}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True)


def test_tracking_writes_no_file_to_the_home_directory(tmp_path):
    assert "states" in run_python(["-m", "trippy_dst", "track", "--example"], tmp_path).stdout
    assert list(tmp_path.rglob("*")) == []


@pytest.mark.parametrize(
    ("variables", "expected"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": ""}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")]
)
def test_telemetry_is_disabled_before_onnxruntime_loads_unless_configured(tmp_path, variables, expected):
    code = "import os, sys, trippy_dst; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert run_python(["-c", code], tmp_path, **variables).stdout.split() == [expected, "False"]


def test_a_fallback_from_cuda_to_the_cpu_is_an_error(monkeypatch):
    session_class = onnxruntime.InferenceSession

    def create_cpu_session(path, options, providers, **keywords):
        return session_class(path, options, providers=["CPUExecutionProvider"], **keywords)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", create_cpu_session)
    with pytest.raises(InputError, match="could not start CUDAExecutionProvider"):
        TripPyDST(device="cuda")
