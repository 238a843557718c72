"""The tables that say what was compared: the data, the training runs and the models' sizes."""

import numpy as np

from geoatf.units import Mask
from geoatf_lab.data.recordings import Part
from geoatf_lab.study import resources
from geoatf_lab.study.flights import UNSEEN_M
from geoatf_lab.study.run import Results
from geoatf_lab.study.systems import SYSTEMS
from geoatf_lab.tables import Table

_MOST_CALLSIGNS = 20


def data(results: Results) -> Table:
    """By callsign where there are only a few, as with the paper's routes, and otherwise by recording."""
    windows = results.data.windows
    # A flight's last callsign: its first windows may come before any was heard.
    order = np.lexsort((windows.row, windows.flight_key))
    callsign = windows.callsign[order[windows.flight_key[order].searchsorted(windows.flight_key, "right") - 1]]
    names = np.unique(callsign)
    groups: list[tuple[str, Mask]]
    if len(names) <= _MOST_CALLSIGNS and all(name.isalnum() for name in names):
        groups = [(name.decode(), callsign == name) for name in names]
    else:
        groups = [(each.name, windows.recording == index) for index, each in enumerate(results.data.recordings)]
    far = np.isin(windows.flight_key, results.unseen.flight_key)
    parts = [windows.part == Part.TRAIN, windows.part == Part.VALIDATION, (windows.part == Part.TEST) & ~far, far]
    rows = [
        [name, *(len(np.unique(windows.flight_key[own & part])) for part in parts), int(own.sum())]
        for name, own in [*groups, ("All", np.ones_like(far))]
    ]
    return Table(
        "data",
        "Data (Table 1)",
        f"Flights in each part, and windows at a stride of one. Unseen flights are test flights that keep more than "
        f"{UNSEEN_M / 1000:.0f} km from every training window; they count only under Unseen regions. Left out: "
        + ", ".join(f"{count:,} {reason}" for reason, count in results.data.rejected.items())
        + ".",
        {"Source": "", **dict.fromkeys(("Train", "Validation", "Test", "Unseen", "Windows"), ",")},
        rows,
    )


def training(results: Results) -> Table:
    rows = []
    for name, model in results.models.items():
        errors, run = model.progress.errors, model.progress.run
        halfway = min(errors[: (len(errors) + 1) // 2])
        rows.append(
            [
                results.labels[name],
                len(errors) * run["epoch_windows"],
                run["batch_size"],
                run["learning_rate"],
                f"{model.progress.best_epoch + 1} of {len(errors)}",
                min(errors),
                1 - min(errors) / halfway,
                "yes" if len(errors) < run["epochs"] else "no",
                model.progress.seconds,
            ]
        )
    columns = {"System": "", "Windows": ",", "Batch": "d", "Rate": "g", "Best epoch": "", "Validation MDE, km": ".3f"}
    return Table(
        "training",
        "Training",
        f"Seed {results.protocol.seed}, stride {results.protocol.stride}. A run that patience did not stop has not "
        "been shown to converge, and the more it gained in its second half, the further it is from it.",
        columns | {"Gain in second half": ".0%", "Stopped by patience": "", "Seconds": ",.0f"},
        rows,
    )


def footprints(results: Results) -> Table:
    second = "CPU-second" if results.device.type == "cpu" else "GPU second"
    return Table(
        "resources",
        "Size and speed (Table 9)",
        f"One forward pass of {resources.BATCH} windows in float32. Memory is the peak above the model and its inputs.",
        {"System": "", "Parameters": ",", "Paper's, M": ".3f", "Memory, MB": ".1f", f"Windows a {second}": ",.0f"},
        [
            [results.labels[name], size, SYSTEMS[name].paper_parameters_millions, *measured]
            for name, (size, *measured) in results.footprints.items()
        ],
    )
