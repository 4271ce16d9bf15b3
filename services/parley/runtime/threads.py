"""For Parley's own commands. A program that imports Parley keeps its own settings."""

import os


def keep_numpy_to_one_thread() -> None:
    """Call before NumPy loads. Its BLAS threads would spin at start, and garbling uses none."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
