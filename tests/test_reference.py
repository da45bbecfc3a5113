"""Every public name is documented in full, and the reference pages follow the source."""

import inspect

import pytest
from numpydoc.docscrape import NumpyDocString

import gdmaps
from tools import reference

NAMED = dict(reference.public(" ".join(reference.SECTIONS.values())))
MEMBERS = NAMED | {
    f"{name}.{short}": method
    for name, kind in NAMED.items()
    if inspect.isclass(kind)
    for short, method in reference.methods(kind)
}


def test_the_reference_has_every_public_name():
    plots = [
        n for n, f in vars(gdmaps.plot).items() if getattr(f, "__module__", "") == "gdmaps.plot"
    ]
    assert {*gdmaps.__all__, *(f"plot.{n}" for n in plots if n[0] != "_")} <= NAMED.keys()


@pytest.mark.parametrize("name", MEMBERS)
def test_a_docstring_is_full(name):
    member = MEMBERS[name]
    doc = NumpyDocString(inspect.getdoc(member))
    result = hasattr(member, "__dataclass_fields__")  # which callers get, and do not make
    listed = doc["Attributes" if result else "Parameters"]
    described = [part.strip("* ") for item in listed for part in item.name.split(",")]
    assert doc["Summary"]
    if reference.is_frame(member):
        assert [item.name for item in doc["Attributes"]] == member._metadata
        return
    if not (name.startswith("dask.") and inspect.isclass(member)):  # they say whose they take
        assert described == [p.name for p in reference.parameters(member)]
    if inspect.isroutine(member):
        assert bool(doc["Returns"]) == (inspect.signature(member).return_annotation is not None)
    assert doc["Examples"] or result or name not in NAMED


def test_the_estimators_attributes_are_those_documented(make, case):
    import pandas as pd

    model = make(**{"kernel": "published"} if "kernel" in make().get_params() else {})
    model.fit(pd.DataFrame(case.X).add_prefix("x"), case.y)
    learned = {name for name in dir(model) if name.endswith("_") and name[0] != "_"}
    assert learned == {item.name for item in NumpyDocString(inspect.getdoc(model))["Attributes"]}


def test_the_pages_are_current():
    for path, text in reference.pages():
        assert path.read_text("utf-8") == text, "run python -m tools.reference"
