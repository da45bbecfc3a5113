"""Write the manual's two reference pages from the source: `python -m tools.reference`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from numpydoc.docscrape import NumpyDocString

import gdmaps
from gdmaps.persistence.entries import PARTS, SIZES

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- `python -m tools.reference` writes everything below this line. -->"
SECTIONS = {
    "Estimators": "GradientDiffusionMap GradientLayout GradientOuterProduct",
    "Gradient estimators": "GradientEstimator CellField LocalLinear "
    "FiniteDifferences KnownFunction",
    "Stages": "affinity_matrix normalized_laplacian diffusion_eigenpairs",
    "Explanations": " ".join(
        f"explain.{name}" for name in sorted(gdmaps.explain.__all__, key=str.swapcase)
    ),
    "Plots": "plot.overview plot.embedding plot.new_rows plot.arrows "
    "plot.importances plot.spectrum",
    "Saving": "save load",
    "Errors": "InputError",
    "AnnData": "anndata.embed anndata.map_query",
    "Dask": " ".join(f"dask.{name}" for name in gdmaps.dask.__all__),
}


def public(names: str) -> Iterator[tuple[str, Any]]:
    """The objects under `gdmaps` with these names."""
    for name in names.split():
        module, _, last = name.rpartition(".")
        yield name, getattr(getattr(gdmaps, module) if module else gdmaps, last)


def methods(kind: Any) -> Iterator[tuple[str, Any]]:
    """A class's public methods and properties, less those that other libraries supply."""
    ours = [base for base in inspect.getmro(kind) if base.__module__.startswith("gdmaps")]
    names = {name for base in ours for name in vars(base)}
    for name in sorted(names, key=lambda name: (not name.startswith("fit"), name)):
        member = getattr(kind, name, None)
        if re.fullmatch(r"(?!set_)[a-z](\w*[a-z])?", name) and (
            inspect.isroutine(member) or isinstance(member, property)
        ):
            yield name, member


def is_frame(member: Any) -> bool:
    """Whether it is a kind of data frame, which callers get and do not make."""
    return inspect.isclass(member) and issubclass(member, pd.DataFrame)


def parameters(member: Any) -> list[inspect.Parameter]:
    """Those that a caller passes."""
    listed = () if isinstance(member, property) else inspect.signature(member).parameters.values()
    return [p.replace(annotation=p.empty) for p in listed if p.name != "self"]


def api() -> Iterator[str]:
    """Every public name. What has been said under one is not repeated under the next."""
    said: dict[Any, str] = {}
    for title, names in SECTIONS.items():
        yield f"## {title}"
        for name, member in public(names):
            yield f"### {name}"
            yield from _described(f"gdmaps.{name}", member, name, said)
            shared: dict[str, list[str]] = {}
            for short, method in methods(member) if inspect.isclass(member) else ():
                owner = said.setdefault((short, inspect.getdoc(method)), name)
                if owner != name:
                    shared.setdefault(owner, []).append(short)
                    continue
                yield f"#### {name}.{short}"
                yield from _described(short, method, f"{name}.{short}", {})
            yield from _references("Methods", shared)


def _described(call: str, member: Any, name: str, said: dict[Any, str]) -> Iterator[str]:
    doc = NumpyDocString(inspect.getdoc(member) or "")
    if not isinstance(member, property) and not is_frame(member):
        yield f"```py\n{_signature(call, parameters(member))}\n```"
    yield from ("\n".join(doc[part]) for part in ("Summary", "Extended Summary") if doc[part])
    for section in ("Parameters", "Attributes", "Returns", "Raises"):
        lines, shared = [], dict[str, list[str]]()
        for item in doc[section]:
            text = " ".join(item.desc)
            owner = said.setdefault((*item[:2], text), name) if name.startswith("Grad") else name
            if owner != name and item.name:
                shared.setdefault(owner, []).append(item.name)
            else:
                head = f"`{item.name}` ({item.type})" if item.name and item.type else item.type
                lines.append(f"- {head or f'`{item.name}`'}{'. ' * bool(text)}{text}")
        if lines:
            yield f"**{section}**\n\n" + "\n".join(lines)
        yield from _references(section, shared)
    yield from ("\n".join(doc[part]) for part in ("Notes", "References") if doc[part])
    if doc["Examples"]:
        yield "```pycon\n" + "\n".join(doc["Examples"]) + "\n```"


def _signature(call: str, listed: list[inspect.Parameter]) -> str:
    line = f"{call}{inspect.Signature(listed)}"
    return textwrap.fill(line, 96, subsequent_indent="    ", break_on_hyphens=False)


def _references(what: str, shared: dict[str, list[str]]) -> Iterator[str]:
    for owner, names in shared.items():
        link = f"[{owner}](#{owner.lower().replace('.', '')})"
        yield f"{what} as for {link}: {', '.join(f'`{name}`' for name in names)}."


def saved_format() -> Iterator[str]:
    """Every entry of the saved file."""
    yield "## Sizes"
    yield "\n".join(
        ["| Name | Counts |", "| --- | --- |", *(f"| {n} | {m} |" for n, m in SIZES.items())]
    )
    for part, (when, entries) in PARTS.items():
        lines = ["| Entry | Type | Shape | Meaning |", "| --- | --- | --- | --- |"]
        for name, entry in entries.items():
            kind, shape = entry.kind + " or null" * entry.optional, ", ".join(entry.shape.split())
            lines.append(f"| `{part}/{name}` | {kind} | {shape} | {entry.meaning} |")
        yield from (f"## {part}", when, "\n".join(lines))


def pages() -> Iterator[tuple[Path, str]]:
    """Each page, with the text that it should have."""
    for path, blocks in ((DOCS / "api.md", api()), (DOCS / "saved-format.md", saved_format())):
        opening = path.read_text("utf-8").partition(MARK)[0]
        yield path, "\n\n".join([opening + MARK, *blocks]) + "\n"


if __name__ == "__main__":
    for page, content in pages():
        page.write_text(content, "utf-8")
