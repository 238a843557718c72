"""Timing, and the rows that every benchmark prints."""

import time

HEAD = "| What | GeoATF | Peer | Its figure | Ratio |\n|---|---:|---|---:|---:|"


def cpu_s(function, *arguments):
    """The CPU time of a call, over all of this process's threads."""
    started_s = time.process_time()
    function(*arguments)
    return time.process_time() - started_s


def best_cpu_s(function, *arguments):
    return min(cpu_s(function, *arguments) for _ in range(3))


def row(what, ours, peer="", theirs=None):
    """A figure, and beside it a peer's from the same run."""

    def number(value):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    beside = "| | |" if theirs is None else f"| {peer} | {number(theirs)} | {ours / theirs:.2f}"
    print(f"| {what} | {number(ours)} {beside} |", flush=True)
