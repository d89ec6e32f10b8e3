"""Time and peak memory of a piece of work, on a CPU under Linux or on a GPU."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path


def resident_rise(work: Callable[[], object]) -> int:
    """Returns by how many bytes the process's resident memory rises during `work`."""

    def peak() -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    ctypes.CDLL("libc.so.6").malloc_trim(0)  # Or `work` would reuse freed pages unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present size.
    before = peak()
    work()
    return peak() - before


def cuda_rise(work: Callable[[], object]) -> int:
    """The same for PyTorch's memory on a GPU."""
    cuda = sys.modules["torch"].cuda
    cuda.reset_peak_memory_stats()
    before = cuda.memory_allocated()
    work()
    return cuda.max_memory_allocated() - before


def print_costs(
    title: str,
    works: dict[str, Callable[[], object]],
    rounds: int,
    on_gpu: bool,
    memory: Callable[[Callable], int] = resident_rise,
) -> None:
    """Prints a table with ratios to the first of `works`. Each must wait for its device.

    They take turns, after a first call that compiles. On a CPU the time is the process's own.
    """
    clock = time.perf_counter if on_gpu else time.process_time
    times: dict[str, list[float]] = {name: [] for name in works}
    peaks = {}
    for work in works.values():
        work()
    for _ in range(rounds):
        for name, work in works.items():
            start = clock()
            work()
            times[name].append(clock() - start)
    for name, work in works.items():
        peaks[name] = memory(work)
    seconds = {name: statistics.median(values) for name, values in times.items()}
    first = next(iter(works))
    print(f"\n| {title} | seconds | ratio | peak MB | ratio |\n|---|---|---|---|---|")
    for name in works:
        cells = f"{seconds[name]:.3f} | {seconds[name] / seconds[first]:.2f}"
        cells += f" | {peaks[name] / 1e6:.0f} | {peaks[name] / peaks[first]:.2f}"
        print(f"| {name} | {cells} |", flush=True)
