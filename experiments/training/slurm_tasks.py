"""The tasks of one `srun` as the ranks of one run."""

import os
import signal

from pytorch_lightning.plugins.environments import SLURMEnvironment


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
