"""Lightning's trainer, on one device or many."""

import atexit
import logging
import os
import warnings
from typing import Any

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import rank_zero_only

from disentext.errors import DisentextError
from disentext.experiments.config import TrainConfig


class Replicas(DDPStrategy):
    """Lightning's DDP without torch's wrapper, as `Method.update` averages the gradients itself.

    The wrapper would hold a second copy of the gradients, and send the buffers at each dev
    batch, which hangs when the ranks have different numbers of those.
    """

    def configure_ddp(self) -> None:
        assert self.model is not None
        for tensor in self.model.state_dict().values():
            dist.broadcast(tensor, src=0)


def make_trainer(config: TrainConfig, devices: int = 1, nodes: int = 1) -> pl.Trainer:
    gpus, ranks = torch.cuda.device_count(), devices * nodes
    if devices < 1 or nodes < 1 or 0 < gpus < devices:
        raise DisentextError(f"cannot train on {devices} devices and {nodes} nodes ({gpus} GPUs)")
    check_batch(config, ranks)
    # Lightning takes any Slurm job for one whose tasks are this run's ranks.
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    launched = ranks > 1 and (tasks > 1 or TorchElasticEnvironment.detect())
    if nodes > 1 and not launched and "MASTER_ADDR" not in os.environ:
        raise DisentextError(
            "--nodes needs one command on each node; start it with srun or torchrun"
        )
    started = int(os.environ.get("WORLD_SIZE", tasks))
    if launched and started != ranks:
        raise DisentextError(
            f"{started} processes were started, but --devices times --nodes is {ranks}; "
            "make them agree"
        )
    bf16 = config.precision == "bf16" or (
        config.precision == "auto" and gpus and torch.cuda.is_bf16_supported(False)
    )
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    # Batches are slices of an array, so workers would only add cost; metrics arrive reduced.
    warnings.filterwarnings("ignore", ".*(does not have many workers|sync_dist=True|LeafSpec)")
    warnings.filterwarnings("ignore", ".*(`srun` command is available|the logging interval)")
    warnings.filterwarnings("ignore", "You have overridden `on_after_batch_transfer`")
    if ranks > 1:  # A small dev set leaves some ranks with no batch.
        warnings.filterwarnings("ignore", ".*was called before the ``update`` method")
    trainer = pl.Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=devices,
        num_nodes=nodes,
        strategy=Replicas() if ranks > 1 else "auto",
        plugins=None if launched else [LightningEnvironment()],
        precision="bf16-mixed" if bf16 else "32-true",
        max_epochs=config.validations,
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    rank_zero_only.rank = trainer.global_rank  # type: ignore[attr-defined]
    return trainer


def check_batch(config: TrainConfig, ranks: int) -> None:
    """Some losses compare the sentences of one device's batch with each other."""
    if ranks > 1 and config.batch_size < 2 * ranks:
        raise DisentextError(
            f"{ranks} devices share each batch, so train.batch_size must be at least {2 * ranks}"
        )


def connect(trainer: Any) -> None:
    """Start the other ranks and meet them now, as they must agree on the run before `fit`."""
    if trainer.world_size > 1 and not dist.is_initialized():
        trainer.strategy.launcher.launch(trainer.strategy.setup_environment)
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
