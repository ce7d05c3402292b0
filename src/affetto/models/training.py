"""The one Lightning module that trains every network."""

import logging
import time
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as lightning
import torch
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor, nn
from torch.utils.data import DataLoader, DistributedSampler

from affetto.hardware import best_device, fast_precision
from affetto.models.base import Compute, Examples, GradientModel, Job, RatedExamples


class Truth(NamedTuple):
    """What a batch should give."""

    targets: Tensor  # clips by outputs
    weights: Tensor  # of the clips
    labels: Tensor

    def mean(self, losses: Tensor) -> Tensor:
        return self.weights @ losses / self.weights.sum()


Batch = tuple[Tensor, ...]  # what the module takes, and then the fields of its `Truth`
Gather = Callable[[Any, list[int]], tuple[Tensor, ...]]  # from the inputs, those of some rows
Loss = Callable[[Tensor, Truth], Tensor]  # of the module's outputs
Curve = list[dict[str, float]]


def _squared_error(outputs: Tensor, truth: Truth) -> Tensor:
    return truth.mean((outputs - truth.targets).square().sum(dim=1))


def _cross_entropy(logits: Tensor, truth: Truth) -> Tensor:
    return truth.mean(nn.functional.cross_entropy(logits, truth.targets, reduction="none"))


def _plain_cross_entropy(class_weights: Tensor, logits: Tensor, truth: Truth) -> Tensor:
    """The same for hard labels and equal clips, rounded as it was for every stored result."""
    return nn.functional.cross_entropy(logits, truth.labels, class_weights.to(logits.device))


class Learner(lightning.LightningModule):
    def __init__(
        self,
        module: nn.Module,
        settings: GradientModel,
        job: Job,
        gather: Gather,
        loss: Loss | None,
    ) -> None:
        super().__init__()
        self.module, self.settings, self.job, self.gather = module, settings, job, gather
        self.rated = isinstance(job.train, RatedExamples)
        sides = {"train": job.train, "watch": job.watch}
        self.truths = {side: self._truth(own) for side, own in sides.items() if own}
        self.loss = loss or self._usual_loss()
        self.sums: dict[str, Any] = defaultdict(float)
        self.curve: Curve = []

    def _class_weights(self) -> np.ndarray:
        train = self.job.train
        sizes = np.bincount(train.labels, train.weights, train.classes)
        return 1 / np.where(sizes > 0, sizes, 1) if self.settings.balanced else np.ones(len(sizes))

    def _truth(self, examples: Examples) -> Truth:
        """Of all these clips. The training side alone sets the scale and the classes' weights."""
        labels = examples.labels
        weights = np.ones(len(labels)) if examples.weights is None else examples.weights
        if self.rated:
            mean, deviation = self.job.train.scale
            labels = ((labels - mean) / deviation).astype(np.float32)
            targets = labels[:, None]
        else:
            targets = examples.targets(self.settings.soft_labels)
            weights = weights * self._class_weights()[labels]
        return Truth(torch.tensor(targets), torch.tensor(weights).float(), torch.tensor(labels))

    def _usual_loss(self) -> Loss:
        if self.rated:
            return _squared_error
        weights = self.job.train.weights
        if self.settings.soft_labels or (weights is not None and np.ptp(weights)):
            return _cross_entropy
        return partial(_plain_cross_entropy, torch.tensor(self._class_weights()).float())

    def train_dataloader(self) -> DataLoader:
        # Its order follows from the seed and the epoch, so a resumed fit sees the same batches.
        order: DistributedSampler = DistributedSampler(
            range(len(self.job.train.labels)),  # type: ignore[arg-type]
            self.trainer.world_size,
            self.global_rank,
            seed=self.job.seed,
        )
        return self._loader("train", order)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        watch = self.job.watch
        return self._loader("watch", range(len(watch.labels))) if watch else []

    def _loader(self, side: str, order: Any) -> DataLoader:
        rows: Any = range(len(getattr(self.job, side).labels))
        collate = partial(self._collate, side)
        # Without its own generator it draws from dropout's, though not in a resumed epoch.
        size, own = self.settings.batch_size, torch.Generator()
        return DataLoader(rows, size, sampler=order, collate_fn=collate, generator=own)

    def _collate(self, side: str, rows: list[int]) -> Batch:
        examples: Examples = getattr(self.job, side)
        truth = (values[rows] for values in self.truths[side])
        return *self.gather(examples.inputs, rows), *truth

    def on_train_epoch_start(self) -> None:
        seeds = np.random.SeedSequence([self.job.seed, self.current_epoch, self.global_rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))

    def training_step(self, batch: Batch) -> Tensor:
        steps = self.settings.epochs * self.trainer.num_training_batches
        self.job.progress[0] = self.global_step / steps
        return self._loss("train", batch)

    def validation_step(self, batch: Batch) -> None:
        self._loss("validation", batch)

    def _loss(self, part: str, batch: Batch) -> Tensor:
        truth = Truth(*batch[-len(Truth._fields) :])
        logits, labels = self.module(*batch[: -len(truth)]).float(), truth.labels
        loss = self.loss(logits, truth)
        right = (logits.argmax(dim=1) == labels).float().mean()
        self.sums[part] += len(labels) * torch.stack([loss.detach(), right, right.new_ones(())])
        return loss

    def on_train_epoch_end(self) -> None:
        row: dict[str, float] = {"epoch": self.current_epoch + 1}
        for part, sums in sorted(self.sums.items()):
            loss, right, clips = self.trainer.strategy.reduce(sums).tolist()
            row[f"{part}_loss"] = loss / clips
            row |= {} if self.rated else {f"{part}_accuracy": right / clips}
        self.curve.append(row)
        self.sums.clear()

    def configure_optimizers(self) -> Any:
        settings, rate = self.settings, self.settings.learning_rate
        kind = {"adam": torch.optim.AdamW, "sgd": torch.optim.SGD}[settings.optimiser]
        betas = {"betas": settings.betas} if settings.optimiser == "adam" else {}
        optimiser = kind(
            self.parameters(), rate, weight_decay=settings.weight_decay, fused=True, **betas
        )
        if settings.schedule == "constant":
            return optimiser
        steps = int(self.trainer.estimated_stepping_batches)
        cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, cycle_momentum=False)
        return [optimiser], [{"scheduler": cycle, "interval": "step"}]

    def get_extra_state(self) -> Curve:
        """As state, the curve goes into checkpoints, and comes back from DDP's processes."""
        return self.curve

    def set_extra_state(self, state: Curve) -> None:
        self.curve = state


class Resumable(Checkpoint):
    """Saves at the end of an epoch, once enough work is at stake to be worth the writing."""

    SECONDS_AT_STAKE = 2

    def __init__(self, path: Path) -> None:
        self.path, self.saved = path, time.monotonic()

    def on_train_epoch_end(self, trainer: lightning.Trainer, *_: Any) -> None:
        if trainer.strategy.broadcast(time.monotonic() - self.saved > self.SECONDS_AT_STAKE):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            trainer.save_checkpoint(self.path)
            self.saved = time.monotonic()


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    with warnings.catch_warnings(), ExitStack() as levels:
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric")):
            levels.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def _intact(checkpoint: Path) -> bool:
    """torch writes checksums into its files, and does not read them."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def _strategy(compute: Compute) -> str:
    """Lightning's plain DDP would run the whole stage again in each of its processes."""
    several = compute.strategy == "auto" and compute.devices != 1
    return "ddp_spawn" if several or compute.strategy == "ddp" else compute.strategy


def train(
    module: nn.Module,
    settings: GradientModel,
    job: Job,
    gather: Gather,
    loss: Loss | None = None,
) -> Curve:
    """Fit the module in place. The last epoch is kept: none is chosen by its validation score.

    The usual loss is the cross-entropy for classes, and the squared error for ratings.
    """
    learner = Learner(module, settings, job, gather, loss)
    compute = job.compute
    device = best_device(compute.accelerator)
    mixed = settings.mixed_precision and fast_precision(device) == torch.bfloat16
    resume = job.checkpoint if job.checkpoint and _intact(job.checkpoint) else None
    with _quiet_lightning():
        trainer = lightning.Trainer(
            # Lightning's own choice may be Apple's MPS, or a GPU that torch has no kernels for.
            accelerator=device.type if compute.accelerator == "auto" else compute.accelerator,
            devices=compute.devices,
            # A fit starts its own processes, and is no task of a SLURM or MPI job around it.
            plugins=[LightningEnvironment()],
            strategy=_strategy(compute),
            precision="bf16-mixed" if mixed else "32-true",
            max_epochs=settings.epochs,
            callbacks=[Resumable(job.checkpoint)] if job.checkpoint else [],
            enable_checkpointing=bool(job.checkpoint),
            deterministic="warn" if device.type == "cuda" else None,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
        )
        trainer.fit(learner, ckpt_path=resume, weights_only=True)
    # Lightning's objects refer to each other, and would keep the clips until a collection.
    del learner.job
    return learner.curve
