"""An inference backend that runs a torch module."""

import numpy as np
import torch

from trippy_dst.training.modeling.trainable_module import ExportGraph


class TorchBackend:
    """Runs `graph` in torch, with the interface of `OnnxBackend`."""

    def __init__(self, graph: ExportGraph) -> None:
        self._module, self._input_names = graph.module, list(graph.sample_inputs)
        self.empty_kv_cache = {
            name: array[:, :, :0] for name, array in graph.sample_inputs.items() if name.startswith("past")
        }

    @torch.no_grad()
    def run(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Return the graph's outputs for `inputs`, in fp32."""
        device = next(self._module.parameters()).device
        tensors = (torch.tensor(inputs[name], device=device) for name in self._input_names)
        return [output.float().cpu().numpy() for output in self._module(*tensors)]
