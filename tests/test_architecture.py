"""Rules of the source that neither ruff nor the import check can state."""

import ast
import dataclasses
from pathlib import Path

import pytest

import gdmaps

PACKAGE = Path(gdmaps.__file__).parent
BY_NAME = {"getattr", "setattr", "delattr", "hasattr", "attrgetter", "methodcaller"}
# scikit-learn offers no public way to read what `set_output` was given.
ALLOWED = {"_sklearn_output_config"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in ALLOWED


def faults(source, loads_names=False):
    """What is wrong with a module. One that loads names lazily may look them up by text."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom(module, names) if module.startswith("gdmaps"):
                yield from (f"imports {n.name}" for n in names if is_private(n.name))
            case ast.Raise(ast.Call(ast.Name("ValueError")) | ast.Name("ValueError")):
                yield "raises a plain ValueError"
            case ast.Call(ast.Call(ast.Name("getattr"))):
                yield "calls by name"
            case ast.Call(
                ast.Name(call), [*_, ast.Constant(str(name))] | [_, ast.Constant(str(name)), _]
            ) if call in BY_NAME:
                if is_private(name) or call == "methodcaller":
                    yield f"reaches for {name}"
            case ast.Call(ast.Name(call)) if call in BY_NAME and not loads_names:
                yield "looks up a computed name"


def test_no_module_reaches_into_another_or_raises_another_error():
    found = {
        f"{path.relative_to(PACKAGE)} {fault}"
        for path in PACKAGE.rglob("*.py")
        for fault in faults(path.read_text("utf-8"), path == PACKAGE / "__init__.py")
    }
    assert found == set()


@pytest.mark.parametrize(
    "line",
    [
        "from gdmaps.model.stages import _embed",
        "raise ValueError('no')",
        "getattr(model, 'transform')(X)",
        "getattr(model, '_field', None)",
        "hasattr(model, '_field')",
        "setattr(model, name, 1)",
    ],
)
def test_the_check_sees_each_kind_of_fault(line):
    assert list(faults(line))


def test_the_layers_above_the_estimators_call_no_inherited_private_method():
    """ruff lets a subclass reach its base through `self`, which would be a way round it."""
    for layer in ("explain", "dask", "cli", "persistence"):
        for path in (PACKAGE / layer).glob("*.py"):
            tree = ast.parse(path.read_text("utf-8"))
            own = {getattr(node, "name", getattr(node, "id", "")) for node in ast.walk(tree)}
            used = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
            assert not {name for name in used - own if is_private(name)}, path


def test_a_fit_adds_one_attribute_and_all_of_it_is_frozen(make, case):
    model = make()
    before = set(vars(model))
    assert set(vars(model.fit(case.X, case.y))) - before == {"fitted_"}
    parts = [model.fitted_]
    while parts:
        part = parts.pop()
        if dataclasses.is_dataclass(part):
            with pytest.raises(dataclasses.FrozenInstanceError):
                setattr(part, dataclasses.fields(part)[0].name, None)
            parts += vars(part).values()
        else:
            assert not type(part).__module__.startswith("gdmaps")
    with pytest.raises(AttributeError):
        model.skill_ = 1.0
