"""GradientLayout on a GPU, beside the same machine's cores."""

from dataclasses import replace

from benchmarks.data import Split, synthetic
from benchmarks.measure import fit_and_place, header, neighbour_loss, row, stage_seconds, timed
from gdmaps import GradientLayout


def run(sets: list[Split], with_cpu: bool = True) -> None:
    """Time fit plus transform, warm, from arrays that are already on the device."""
    import cupy

    model, wait = GradientLayout(target_type="classification", random_state=0), cupy.cuda.Device()

    def on_device(data: Split) -> list:
        results = fit_and_place(model, data)
        wait.synchronize()
        return list(results)

    fit_and_place(model, synthetic(15_000))
    header("data", "GPU s", "GPU error", "stages", "CPU s", "CPU error")
    for data in [*sets, synthetic(1_000_000)]:
        there = replace(data, X=cupy.asarray(data.X), X_new=cupy.asarray(data.X_new))
        on_device(there)
        results, seconds = timed(on_device, there, repeats=3)
        with stage_seconds(wait.synchronize) as stages:
            total = timed(on_device, there)[1]
        stages["transform and checks"] = total - sum(stages.values())
        profile = ", ".join(f"{name} {value:.2f}" for name, value in stages.items())
        cells = [seconds, neighbour_loss(data, *(result.get() for result in results)), profile]
        if with_cpu:
            results, seconds = timed(fit_and_place, model, data)
            cells += [seconds, neighbour_loss(data, *results)]
        row(data.name, *cells)
