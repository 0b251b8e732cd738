"""The training loop that every method shares."""

import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor
from tqdm import tqdm

from trippy_dst.evaluation.metrics import ValueMatcher, compute_metrics, get_state_pairs
from trippy_dst.training.checkpoint import TrainerState, restore_checkpoint, save_checkpoint
from trippy_dst.training.datasets.epoch_sampler import EpochSampler
from trippy_dst.training.datasets.shard_loader import ShardDataset, load_shards
from trippy_dst.training.modeling.examples import Example
from trippy_dst.training.modeling.trainable_model import TrainableModel
from trippy_dst.training.recipe import Recipe

CHECKPOINT_INTERVAL_SECONDS = 120
MAX_GRADIENT_NORM = 1.0
_MEAN_TURN_TOKENS = 36
_LOSS_DISPLAY_INTERVAL = 20

logger = logging.getLogger(__name__)


def has_native_bf16(device: torch.device) -> bool:
    """Return whether `device` computes bf16 in hardware. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Trainer:
    """Trains `model` on the dialogues of `sampler` with AdamW, and selects the epoch by validation JGA.

    Args:
        model: the model to train in place.
        sampler: gives each epoch's dialogues, and the validation dialogues.
        recipe: the hyperparameters.
        matcher: compares a gold value with a predicted one in validation.
        accelerator: the device and the group of processes.
    """

    def __init__(
        self,
        model: TrainableModel,
        sampler: EpochSampler,
        recipe: Recipe,
        matcher: ValueMatcher,
        accelerator: Accelerator,
    ) -> None:
        self._model, self._sampler, self._recipe, self._matcher = model, sampler, recipe, matcher
        self._accelerator = accelerator
        self._dataset = ShardDataset(model, sampler, recipe, accelerator.process_index, accelerator.num_processes)
        self._module = accelerator.prepare(model.module)
        pretrained = set(model.module.get_pretrained_parameters())
        trainable = [parameter for parameter in model.module.parameters() if parameter.requires_grad]
        parameter_groups = [
            {"params": [one for one in trainable if (one in pretrained) == is_pretrained], "factor": factor}
            for is_pretrained, factor in ((True, 1.0), (False, recipe.head_rate_factor))
        ]
        self._optimizer = torch.optim.AdamW(parameter_groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
        self._best_weights: dict[str, Tensor] = {}
        self._last_step_time = self._last_save_time = time.monotonic()

    def train(
        self, state: TrainerState, checkpoint_path: Path, budget_seconds: float, validate_first: bool = False
    ) -> None:
        """Train from `state` until the epochs or `budget_seconds` end, and leave the best weights in the model.

        With `validate_first`, the weights before training are candidates too.
        """
        if state.epoch or not state.is_at_epoch_start:
            self._best_weights = restore_checkpoint(checkpoint_path, self._model.module, self._optimizer)
        elif validate_first:
            state.initial_jga = self._validate()
            self._keep_best_weights()
            logger.info("before training: validation JGA %.2f%%", 100 * state.initial_jga)
        shard_count = self._sampler.shard_count
        shard_indices = range(state.epoch * shard_count + state.shard, self._recipe.epochs * shard_count)
        shards = load_shards(self._dataset, shard_indices, self._accelerator.device)
        while state.epoch < self._recipe.epochs and not (state.is_at_epoch_start and state.seconds >= budget_seconds):
            self._train_epoch(shards, state, checkpoint_path, budget_seconds)
            jga = self._validate()
            if jga >= max([*state.validation_jga, state.initial_jga or 0.0]):
                self._keep_best_weights()
            state.validation_jga.append(jga)
            state.epoch, state.shard, state.batch = state.epoch + 1, 0, 0
            if self._accelerator.is_main_process:
                logger.info("epoch %d: validation JGA %.2f%%", state.epoch, 100 * jga)
            self._save_checkpoint(state, checkpoint_path)
        self._model.module.load_state_dict(self._best_weights)

    def _train_epoch(
        self, shards: Iterator[list[Example]], state: TrainerState, checkpoint_path: Path, budget_seconds: float
    ) -> None:
        self._module.train()
        shard_count, mean_loss = self._sampler.shard_count, None
        with tqdm(
            total=1,
            desc=f"epoch {state.epoch + 1}/{self._recipe.epochs}",
            bar_format="{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]",
            disable=not self._accelerator.is_main_process,
            mininterval=0.1 if sys.stderr.isatty() else 30,
        ) as progress_bar:
            while state.shard < shard_count:
                batches = next(shards)
                for batch in batches[state.batch :]:
                    epoch_progress = (state.shard + (state.batch + 0.5) / len(batches)) / shard_count
                    # The schedule follows the steps or the time, whichever is ahead, so a time-limited run anneals.
                    progress = max((state.epoch + epoch_progress) / self._recipe.epochs, state.seconds / budget_seconds)
                    shard_index = state.epoch * shard_count + state.shard
                    torch.manual_seed(hash((self._recipe.seed, shard_index, state.batch)) % 2**32)
                    loss = self._train_step(batch, min(progress, 1.0))
                    mean_loss = loss if mean_loss is None else 0.98 * mean_loss + 0.02 * loss
                    # Reading the loss waits for the GPU, so it is not read at every step.
                    if state.batch % _LOSS_DISPLAY_INTERVAL == 0:
                        progress_bar.set_postfix(loss=f"{mean_loss.item():.2f}", refresh=False)
                    progress_bar.update(epoch_progress - progress_bar.n)
                    state.batch += 1
                    state.seconds += self._measure_step_seconds()
                    if state.seconds >= budget_seconds:
                        return
                    if time.monotonic() - self._last_save_time > CHECKPOINT_INTERVAL_SECONDS:
                        self._save_checkpoint(state, checkpoint_path)
                state.shard, state.batch = state.shard + 1, 0

    def _train_step(self, batch: Example, progress: float) -> Tensor:
        """Update the weights on `batch` at the learning rate for `progress` in [0, 1], and return the loss."""
        warmup, device = self._recipe.warmup, self._accelerator.device
        rate_ratio = progress / warmup if progress < warmup else (1 - progress) / max(1 - warmup, 1e-9)
        for group in self._optimizer.param_groups:
            group["lr"] = self._recipe.learning_rate * group["factor"] * rate_ratio
        tensors = {name: torch.from_numpy(array).to(device, non_blocking=True) for name, array in batch.items()}
        with self._autocast():
            # The divisor is constant, so a turn has the same weight in every batch.
            loss = self._module(tensors) * _MEAN_TURN_TOKENS / self._recipe.batch_pieces
        self._accelerator.backward(loss)
        self._accelerator.clip_grad_norm_(self._module.parameters(), MAX_GRADIENT_NORM)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.detach()

    def _autocast(self) -> torch.autocast:
        device = self._accelerator.device
        return torch.autocast(device.type, torch.bfloat16, enabled=has_native_bf16(device))

    def _measure_step_seconds(self) -> float:
        """Return the time since the last call. Processes use their mean, so that all stop at the same step."""
        now = time.monotonic()
        seconds, self._last_step_time = now - self._last_step_time, now
        if self._accelerator.num_processes == 1:
            return seconds
        return self._accelerator.reduce(torch.tensor(seconds, device=self._accelerator.device), "mean").item()

    def _validate(self) -> float:
        """Return the JGA on the validation dialogues, of which each process tracks an equal part."""
        accelerator, model = self._accelerator, self._model.to_inference_model()
        dialogues = self._sampler.validation_dialogues[accelerator.process_index :: accelerator.num_processes]
        with self._autocast():
            predictions = [model.decode_dialogue(one, model.predict_dialogue(one)) for one in dialogues]
        pairs = get_state_pairs(dialogues, predictions)
        counts = [compute_metrics(pairs, (), self._matcher).jga * len(pairs), len(pairs)]
        correct_count, turn_count = accelerator.reduce(torch.tensor(counts, device=accelerator.device), "sum").tolist()
        return round(correct_count / max(turn_count, 1), 5)

    def _keep_best_weights(self) -> None:
        self._best_weights = {name: weight.clone() for name, weight in self._model.module.state_dict().items()}

    def _save_checkpoint(self, state: TrainerState, checkpoint_path: Path) -> None:
        if self._accelerator.is_main_process:
            save_checkpoint(checkpoint_path, state, self._model.module, self._optimizer, self._best_weights)
        self._last_save_time = time.monotonic()
