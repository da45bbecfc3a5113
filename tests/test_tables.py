import dataclasses
import datetime
import decimal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gdmaps.inputs.tables import TableEncoding, is_table

pd = pytest.importorskip("pandas")
nan = np.nan
DAY = 86400.0


def encoded(frame):
    return TableEncoding.fit(frame).encode(frame)


@pytest.fixture
def birds():
    return {
        "mass": [3.5, None, 4.0, 5.5],
        "island": ["Dream", "Biscoe", None, "Dream"],
        "ringed": [True, False, None, True],
        "seen": [datetime.date(1970, 1, day) for day in (2, 3, 5)] + [None],
        "tag": ["a1", "a2", "a3", "a4"],
        "eggs": [2, 0, 2, None],
    }


@pytest.mark.parametrize("library", ["pandas", "nullable", "arrow", "polars"])
def test_mixed_frame(birds, library):
    if library == "polars":
        frame = pytest.importorskip("polars").DataFrame(birds)
    elif library == "arrow":
        frame = pytest.importorskip("pyarrow").table(birds).to_pandas(types_mapper=pd.ArrowDtype)
    else:
        frame = pd.DataFrame(birds)
        frame = frame.convert_dtypes() if library == "nullable" else frame
    expected = [
        [3.5, 0, 1, 0, 1, DAY, 2],
        [nan, 1, 0, 0, 0, 2 * DAY, 0],
        [4.0, 0, 0, 1, nan, 4 * DAY, 2],
        [5.5, 0, 1, 0, 1, nan, nan],
    ]

    encoding = TableEncoding.fit(frame)

    assert is_table(frame)
    assert encoding.columns == tuple(birds)
    assert encoding.names[:4] == ("mass", "island=Biscoe", "island=Dream", "island=(missing)")
    assert encoding.source.tolist() == [0, 1, 1, 1, 2, 3, 5]
    assert encoding.indicator.tolist() == [False, True, True, True, False, False, False]
    assert encoding.left_out == {"tag": "an ID"}
    assert_array_equal(encoding.encode(frame), expected)
    for row in range(4):
        alone = pd.DataFrame({name: [cells[row]] for name, cells in birds.items()})
        assert_array_equal(encoding.encode(alone), [expected[row]])
        assert_array_equal(encoding.encode(frame[row : row + 1]), [expected[row]])


def test_arrays_need_no_frame_library():
    code = (
        "import sys; sys.modules['pandas'] = sys.modules['polars'] = None\n"
        "from gdmaps.inputs.tables import is_table; assert not is_table([[1.0]])"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_fields_can_be_saved_without_pickle(birds):
    def plain(value):
        if isinstance(value, np.ndarray):
            return value.dtype.kind in "bi"
        if isinstance(value, dict):
            return plain(tuple(value.items()))
        return all(map(plain, value)) if type(value) is tuple else type(value) is str

    assert plain(dataclasses.astuple(TableEncoding.fit(pd.DataFrame(birds))))


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "first, second, result", [("f4", "f4", "f4"), ("f4", "i1", "f8"), ("i8", "i8", "f8")]
)
def test_float32_only_when_every_column_is(library, first, second, result):
    columns = {"a": np.array([1, 5], first), "c": np.ones(2, first), "b": np.array([4, 2], second)}
    values = encoded(pytest.importorskip(library).DataFrame(columns))
    assert values.dtype == result
    assert_array_equal(values, [[1, 4], [5, 2]])


@pytest.mark.parametrize(
    "cells, expected",
    [
        (pd.Series([1, 2.5, None], dtype=object), [1, 2.5, nan]),
        ([decimal.Decimal("1.5"), decimal.Decimal(2), None], [1.5, 2, nan]),
        (["1.5", "?", "-2"], [1.5, nan, -2]),
        (["1970-01-02", "", "1970-01-01 00:01:00"], [DAY, nan, 60]),
        (pd.to_datetime(["1970-01-01 01:00+01:00", "1970-01-02 01:00+01:00"]), [0, DAY]),
        (pd.period_range("1970-01-01", periods=2), [0, DAY]),
        (pd.to_timedelta(["1min", None, "1h"]), [60, nan, 3600]),
        ([datetime.time(1), datetime.time(0, 1), None], [3600, 60, nan]),
        (pd.arrays.SparseArray([0.0, 2.5, 0.0], fill_value=0), [0, 2.5, 0]),
        ([np.inf, np.inf], [np.inf, np.inf]),
    ],
)
def test_quantities(cells, expected):
    assert_array_equal(encoded(pd.DataFrame({"x": cells}))[:, 0], expected)


def test_columns_that_cannot_help_are_named_in_any_row_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "n": np.arange(1, 101),
            "PatientId": 7 * np.arange(100) + 10**17,
            "note": [f"seen near the old pier on day {i % 40}" for i in range(100)],
            "ticket": [f"T{i % 90}" for i in range(100)],
            "postcode": [f"{i:05}" for i in range(100)],
            "site": "north",
            "dose": [0.1, nan] * 50,
            "blank": None,
            "tags": [[1, 2]] * 100,
            "lipid": 3 * np.arange(100),
            "year": np.arange(1900, 2000),
            "id": rng.normal(size=100),
            "site_id": np.arange(100) % 7,
            "rare": np.arange(100) == 50,
        }
    )
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        encoding = TableEncoding.fit(rows)
        assert encoding.names == ("lipid", "year", "id", "site_id", "rare")
        assert encoding.left_out == {
            **dict.fromkeys(["n", "PatientId", "postcode"], "an ID"),
            **dict.fromkeys(["site", "dose"], "a constant"),
            "note": "free text",
            "ticket": "nearly an ID",
            "blank": "empty",
            "tags": "nested values",
        }


def test_unseen_labels_are_equally_far_from_the_known_ones():
    encoding = TableEncoding.fit(pd.DataFrame({"x": pd.Categorical([1, 2, 1], [7, 2, 1])}))
    assert encoding.names == ("x=1", "x=2")
    later = pd.DataFrame({"x": [2.0, 9.0, nan]})
    assert_array_equal(encoding.encode(later), [[0, 1], [0, 0], [0, 0]])


def test_rare_labels_share_a_column():
    towns = [f"t{i:03}" for i in range(200)]
    encoding = TableEncoding.fit(pd.DataFrame({"x": towns * 3 + towns[-32:]}))
    assert encoding.names == (*(f"x={town}" for town in towns[-32:]), "x=(other)")
    later = pd.DataFrame({"x": ["t168", "t000", "new"]})
    assert_array_equal(encoding.encode(later), np.eye(33)[[0, 32, 32]])


@pytest.mark.parametrize(
    "columns, message",
    [
        ({"x": [1j, 2j]}, "'x' holds complex numbers"),
        ({"x": [*np.linspace(0, 1, 50), "broken"]}, "'x' holds numbers, but also 'broken'"),
        ({"x": [1, 1]}, "No column.*'x' is a constant"),
        ({"x": []}, "empty"),
    ],
)
def test_fit_errors(columns, message):
    with pytest.raises(ValueError, match=message):
        TableEncoding.fit(pd.DataFrame(columns))


def test_encode_errors(birds):
    frame = pd.DataFrame(birds)
    encoding = TableEncoding.fit(frame)
    with pytest.raises(ValueError, match=r"'mass' should hold numbers, but row 1 .* 'heavy'"):
        encoding.encode(frame.assign(mass=[1, "heavy", 2, 3]))
    with pytest.raises(ValueError, match="'mass' should hold numbers"):
        encoding.encode(frame.assign(mass=pd.Timestamp("2020-01-01")))
    with pytest.raises(ValueError, match="'seen' should hold dates"):
        encoding.encode(frame.assign(seen=2020))
    with pytest.raises(ValueError, match="5 columns, but 6"):
        encoding.encode(frame.iloc[:, :5])
