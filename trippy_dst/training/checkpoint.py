"""The checkpoint of a training run: one file, replaced atomically, from which a killed run resumes exactly."""

from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.optim import Optimizer

from trippy_dst.core.errors import ModelError
from trippy_dst.training.modeling.trainable_model import read_tensors, write_tensors

CHECKPOINT_NAME = "checkpoint.safetensors"


class TrainerState(msgspec.Struct):
    """The progress of a run. `epoch`, `shard` and `batch` are the indices of the next step."""

    run_identity: dict[str, Any] = msgspec.field(name="run")
    """The data hash and the recipe; only a run with the same ones may resume."""
    epoch: int = 0
    shard: int = 0
    batch: int = 0
    seconds: float = 0.0
    validation_jga: list[float] = []
    """After each finished epoch."""
    initial_jga: float | None = None
    """Of the starting model, if it competes with the epochs."""

    @property
    def is_at_epoch_start(self) -> bool:
        return self.shard == self.batch == 0


def save_checkpoint(
    path: Path, state: TrainerState, module: nn.Module, optimizer: Optimizer, best_weights: dict[str, Tensor]
) -> None:
    """Write `state`, the weights of `module`, the moments of `optimizer` and `best_weights` to `path`."""
    groups = {"module": module.state_dict(), "best": best_weights, **optimizer.state_dict()["state"]}
    tensors = {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}
    write_tensors(path, tensors, {"progress": msgspec.json.encode(state).decode()})


def read_trainer_state(path: Path) -> TrainerState:
    """Return the state in the checkpoint at `path`; raise ModelError if the file is damaged."""
    try:
        with safe_open(path, "pt") as file:
            return msgspec.json.decode(file.metadata()["progress"], type=TrainerState)
    except (SafetensorError, msgspec.DecodeError) as error:
        raise ModelError(f"checkpoint {path} is damaged ({error}): pass --overwrite to start again") from None


def restore_checkpoint(path: Path, module: nn.Module, optimizer: Optimizer) -> dict[str, Tensor]:
    """Load the checkpoint at `path` into `module` and `optimizer`, and return the best weights so far."""
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in read_tensors(path).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    module.load_state_dict(groups.pop("module"))
    best_weights = groups.pop("best", {})
    moments = {int(parameter_index): tensors for parameter_index, tensors in groups.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})
    return best_weights
