"""Lightning's Trainer, on one device or many, which torchrun or srun may have started."""

import atexit
import logging
import math
import os
import signal
import warnings
from typing import Any

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import rank_zero_only

from disentext.backbone.config import TrainConfig
from disentext.datamodules.base import check_batch_size
from disentext.devices import gpu_count
from disentext.errors import DisentextError
from disentext.experiments.training.checkpoints import SafeCheckpointIO


def make_trainer(
    config: TrainConfig, sentences: int, devices: int = 1, nodes: int = 1
) -> pl.Trainer:
    """A quiet Trainer with the length, validations and precision that `config` asks for."""
    sentences = min(sentences, config.sentences or sentences)
    steps = config.steps(math.ceil(sentences / config.batch_size))
    gpus, ranks = gpu_count(), devices * nodes
    environment = _environment(devices, nodes, gpus)
    if isinstance(environment, SlurmTasks) and environment.own_gpu:
        devices, nodes = 1, ranks
    if devices < 1 or nodes < 1 or 0 < gpus < devices:
        raise DisentextError(f"cannot train on {devices} devices and {nodes} nodes ({gpus} GPUs)")
    check_batch_size(config.batch_size, ranks)
    bf16 = config.precision == "bf16" or (
        config.precision == "auto" and gpus and torch.cuda.is_bf16_supported(False)
    )
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    warnings.filterwarnings(
        "ignore", ".*(`srun` command is available|LeafSpec|`broadcast_buffers` is dep)"
    )
    trainer = pl.Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=devices,
        num_nodes=nodes,
        strategy=DDPStrategy(broadcast_buffers=False) if ranks > 1 else "auto",
        plugins=[environment, SafeCheckpointIO()],
        precision="bf16-mixed" if bf16 else "32-true",
        max_steps=steps,
        check_val_every_n_epoch=None,
        val_check_interval=math.ceil(steps / config.validations),
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    rank_zero_only.rank = trainer.global_rank  # type: ignore[attr-defined]
    return trainer


def _environment(devices: int, nodes: int, gpus: int) -> ClusterEnvironment:
    """Who starts the ranks: torchrun, srun, or this process."""
    ranks, torchrun = devices * nodes, TorchElasticEnvironment.detect()
    if ranks > 1 and (torchrun or step_tasks() > 1):
        started = int(os.environ["WORLD_SIZE"]) if torchrun else step_tasks()
        if started != ranks:
            raise DisentextError(
                f"{started} processes were started, but --devices times --nodes is {ranks}; "
                "make them agree"
            )
        return TorchElasticEnvironment() if torchrun else SlurmTasks(own_gpu=gpus == 1)
    if nodes > 1 and "MASTER_ADDR" not in os.environ:
        raise DisentextError(
            "--nodes needs one command on each node; start it with srun or torchrun"
        )
    return LightningEnvironment()


def connect(trainer: Any) -> None:
    """Start the other ranks and meet them now, as they must agree on the run before `fit`."""
    if trainer.world_size > 1 and not dist.is_initialized():
        trainer.strategy.launcher.launch(trainer.strategy.setup_environment)
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())


def step_tasks() -> int:
    """How many processes the enclosing `srun` started. A batch script or a shell counts as one."""
    if "SLURM_PTY_PORT" in os.environ and os.isatty(0):  # The shell of `srun --pty`.
        return 1
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


class SlurmTasks(SLURMEnvironment):
    """Goes by the step, where Lightning goes by the whole allocation and by the job's name.

    With `own_gpu`, as under `--gpus-per-task=1`, each task sees only its own GPU and calls it
    number 0. Each then passes for a node with one device.
    """

    def __init__(self, own_gpu: bool) -> None:
        self.auto_requeue, self.requeue_signal, self.own_gpu = False, signal.SIGUSR1, own_gpu

    @property
    def main_address(self) -> str:
        first = self.resolve_root_node_address(os.environ.get("SLURM_STEP_NODELIST", "127.0.0.1"))
        return os.environ.get("MASTER_ADDR", first)

    @property
    def main_port(self) -> int:
        """Runs that share a node, or an allocation, need different ports."""
        job, step = (int(os.environ.get(f"SLURM_{part}_ID", 0)) for part in ("JOB", "STEP"))
        return int(os.environ.get("MASTER_PORT", 15000 + (job * 17 + step) % 10000))

    def world_size(self) -> int:
        return step_tasks()

    def local_rank(self) -> int:
        return 0 if self.own_gpu else super().local_rank()

    def node_rank(self) -> int:
        return self.global_rank() if self.own_gpu else super().node_rank()

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """`make_trainer` has checked them against the step."""
