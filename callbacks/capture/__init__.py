"""`train.capture`: a training step of fixed shapes, replayed as a CUDA graph.

A step is many small kernels, and Python takes longer to launch them than a GPU to run them. A
graph records them once and launches them all together.
"""

from disentext.callbacks.capture.callback import Capture

__all__ = ["Capture"]
