"""Run benchmarks by name. Each prints Markdown tables, as they stand in docs/benchmarks.md."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks import data

SAME_UNIT = ["basehock", "coil20", "dna", "fashion_mnist", "isolet", "mnist", "optdigits", "usps"]


def call(name: str, *arguments: Any) -> None:
    """Import a benchmark only when it is run: each needs its own peers."""
    module, function = name.split(".")
    getattr(import_module(f"benchmarks.{module}"), function)(*arguments)


def main() -> None:
    """Parse the command line."""

    def large() -> list[data.Split]:
        return [
            data.fashion_mnist(options.fashion),
            data.from_file(folder("large/covertype.npz"), None),
        ]

    def folder(name: str = "tables") -> Path:
        if not (path := options.data / name).exists():
            parser.error(f"{path} does not exist; docs/benchmarks.md describes --data")
        return path

    benchmarks = {
        "interfaces": lambda: call("interfaces.run"),
        "reading": lambda: call("interfaces.reading"),
        "features": lambda: call("tables.run", folder(), "features", options.same_unit),
        "picture": lambda: call("tables.run", folder(), "picture", options.same_unit),
        "pipelines": lambda: call("tables.pipelines", folder()),
        "mixed": lambda: call("mixed.run", folder("mixed")),
        "switch-off": lambda: call(
            "switch_off.run", folder(), folder("mixed"), options.cap, options.only
        ),
        "leaks": lambda: call("honesty.leaks", folder()),
        "verdicts": lambda: call("claims.verdicts"),
        "intervals": lambda: call("claims.intervals"),
        "new-rows": lambda: call("claims.new_rows", folder()),
        "small-fits": lambda: call("claims.small_fits"),
        "robustness": lambda: call("honesty.robustness", folder()),
        "explanations": lambda: call("honesty.explanations", folder()),
        "importances": lambda: call("reasons.importances", folder("mixed")),
        "known-terms": lambda: call("reasons.known_terms", folder("mixed")),
        "contributions": lambda: call("reasons.speed"),
        "segments": lambda: call("reasons.segments", folder("mixed")),
        "markers": lambda: call("reasons.markers", folder("cells")),
        "flipped": lambda: call("reasons.flipped", folder("mixed")),
        "distances": lambda: call("distances.against_umap", options.data, options.splits),
        "fingerprints": lambda: call("distances.fingerprints"),
        "batches": lambda: call("cells.pictures", folder("cells"), options.splits),
        "transfer": lambda: call("cells.transfer", folder("cells"), options.splits),
        "null-donors": lambda: call("cells.null_donors", folder("cells")),
        "atlas": lambda: call("cells.speed"),
        "subspace": lambda: call("linear.subspace", folder()),
        "metrics": lambda: call("linear.metrics", folder(), 1500),
        "estimators": lambda: call("linear.estimators"),
        "partial-labels": lambda: call("published.partial_labels", folder("partly-labelled")),
        "convergence": lambda: call("published.convergence"),
        "large": lambda: call("scale.against_umap", large(), True),
        "large-alone": lambda: call("scale.against_umap", large(), False),
        "growth": lambda: call("scale.growth"),
        "plain": lambda: call("scale.plain_map"),
        "searches": lambda: call("scale.searches", large()[:1]),
        "start-up": lambda: call("scale.start_up"),
        "dask-sorted": lambda: call("cluster.sorted_by_class", large()[1]),
        "dask-growth": lambda: call("cluster.growth", options.rows),
        "figures": lambda: call("figures.run", Path("docs/figures")),
        "gpu": lambda: call("gpu.run", large()),
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="+", choices=benchmarks, metavar="NAME", help=", ".join(benchmarks))
    add("--data", type=Path, default=Path("data"), help="holds tables/, mixed/ and the rest")
    add("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    add("--same-unit", nargs="*", default=SAME_UNIT, help="sets that peers get unstandardised")
    add("--rows", nargs="+", type=int, default=[1_000_000, 10_000_000], help="for dask-growth")
    add("--splits", type=int, default=3, help="splits or seeds to average over")
    add("--cap", type=int, default=3000, help="for switch-off: the most rows of a set")
    add("--only", nargs="+", help="for switch-off: the switches whose names hold these words")
    options = parser.parse_args()
    for name in options.names:
        benchmarks[name]()


if __name__ == "__main__":
    main()
