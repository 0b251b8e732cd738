"""The inference backend that runs an exported graph on ONNX Runtime."""

import os
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from trippy_dst.core.errors import InputError, ModelError

InputShapeError = InvalidArgument
"""Raised by `OnnxBackend.run` for inputs whose names or shapes do not match the graph."""
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_DISABLED_OPTIMIZERS = {"SkipLayerNormFusion"}
"""On a CPU the fused kernel takes twice as long as separate Add and LayerNormalization nodes."""

if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    # The variable has no effect on Windows' TraceLogging, or if the application imported onnxruntime first.
    onnxruntime.disable_telemetry_events()


class OnnxBackend:
    """A single-threaded ONNX Runtime session. Any number of threads may call `run` concurrently."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        """Load the ONNX file `path` on `device`, a key of PROVIDERS."""
        if device not in PROVIDERS:
            raise InputError(f"unknown device {device!r}; choose from {', '.join(PROVIDERS)}")
        if PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise InputError(
                f"device {device!r} needs ONNX Runtime's GPU build: replace onnxruntime by onnxruntime-gpu"
            )
        options = onnxruntime.SessionOptions()
        # One turn is too small to parallelize, and a session without a thread pool is fork-safe.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        # Outputs are retained as KV caches, and an arena never releases their memory.
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                str(path),
                options,
                providers=[PROVIDERS[device]],
                disabled_optimizers=_DISABLED_OPTIMIZERS,
                enable_fallback=False,
            )
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base class
            if device != "cpu":
                raise InputError(f"ONNX Runtime could not load {path} on device {device!r}: {error}") from None
            raise ModelError(f"{path} is damaged: {error}") from None
        # If a provider's libraries do not load, ONNX Runtime only logs it, and creates the session on the CPU.
        if PROVIDERS[device] not in self._session.get_providers():
            raise InputError(
                f"device {device!r} is unavailable: ONNX Runtime could not start {PROVIDERS[device]}. "
                "Check the GPU driver and the CUDA and cuDNN libraries, or use device 'cpu'"
            )
        self.empty_kv_cache = {
            past.name: np.zeros((1, past.shape[1], 0, past.shape[3]), np.float32)
            for past in self._session.get_inputs()
            if past.name.startswith("past")
        }

    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Return the graph's outputs, in order, for `inputs` by name."""
        return self._session.run(None, inputs)
