"""The picture's groups, their names and their rates."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_swiss_roll
from sklearn.metrics import adjusted_rand_score

import gdmaps
from gdmaps import GradientLayout, GradientOuterProduct, InputError, explain
from gdmaps.explain.naming import name_of
from gdmaps.explain.values import Column

MEANS = np.array([0, 3, 2, -2, 5])


def planted(seed, n=2000):
    r = np.random.default_rng(seed)
    group = r.integers(0, 5, n)
    X = pd.DataFrame(r.normal(size=(n, 6))).add_prefix("x").assign(town=r.choice(list("pqr"), n))
    X["plan"], X["age"] = (
        np.array(list("aabbc"))[group],
        np.array([0, 6, 0, 6, 3])[group] + r.normal(size=n),
    )
    return X, MEANS[group] + r.normal(size=n), group


def test_planted_groups_are_found_named_and_given_to_new_rows(make_embedder, tmp_path):
    (X, y, group), (new, _, of_new) = planted(0), planted(1, 500)
    model = make_embedder().fit(X, y)
    found = explain.segments(model, X)
    table = found.table
    assert adjusted_rand_score(group, found.labels) > 0.95 and set(table.kind) == {"group"}
    names = [
        "plan = c",
        "plan = a, age ≥ 3",
        "plan = b, age < 3",
        "plan = a, age < 3",
        "plan = b, age ≥ 3",
    ]
    assert [set(n.split(", ")) for n in table.name] == [set(n.split(", ")) for n in names]
    assert table.rows.tolist() == np.bincount(found.labels).tolist() and table.match.min() > 0.95
    np.testing.assert_allclose(table["mean"], pd.Series(y).groupby(found.labels).mean())
    assert table.reasons[0].startswith("plan +3") and "plan = c" in str(found)

    gdmaps.save(model, tmp_path / "model")
    again = explain.segments(gdmaps.load(tmp_path / "model"), new)
    assert (
        again.table.equals(table)
        and (again.labels == np.argsort(np.argsort(-MEANS))[of_new]).mean() > 0.95
    )
    assert explain.segments(model, X[5:9]).names.equals(found.names[5:9])


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_groups_need_no_target(case, form):
    group = case.r.choice(3, 900, p=[0.6, 0.3, 0.1])
    X = case.r.normal(size=(900, 8)) + 8 * np.eye(8)[group]
    found = explain.segments(GradientLayout(random_state=0).fit(form(X)))
    assert (found.labels == group).all() and "reasons" not in found.table
    assert [name[:4] for name in found.table.name] == ["x0 ≥", "x1 ≥", "x2 ≥"]


@pytest.mark.parametrize(("n", "d"), [(40, 10), (150, 1), (150, 2), (1000, 3), (1000, 60)])
@pytest.mark.parametrize("labelled", [False, True])
def test_noise_gets_none(case, n, d, labelled):
    X = case.r.normal(size=(n, d))
    found = explain.segments(
        GradientLayout(random_state=0).fit(X, case.r.normal(size=n) if labelled else None), X
    )
    assert not len(found) and (found.labels == -1).all() and found.names.isna().all()
    assert "no segments" in str(found)


def test_a_continuum_is_cut_into_slices(case):
    X = case.r.normal(size=(1500, 5))
    found = explain.segments(
        GradientLayout(random_state=0).fit(X, X[:, 3] + 0.3 * case.r.normal(size=1500))
    )
    assert set(found.table.kind) == {"slice"} and found.table.name.str.contains("x3").all()
    assert (found.table.low[:-1].to_numpy() > found.table.high[1:].to_numpy()).mean() > 0.7
    roll = explain.segments(
        GradientLayout(random_state=0).fit(make_swiss_roll(1500, random_state=0)[0])
    )
    assert set(roll.table.kind) == {"slice"} and len(roll) > 2 and roll.labels.min() == 0


def test_intervals_go_by_group_and_ignore_copies(case):
    donor = np.arange(960) // 40
    X = case.r.normal(size=(960, 4)) + np.outer(donor % 2, [12, 0, 0, 0])
    y = case.r.random(960) < case.r.beta(0.5, 0.5, 24)[donor]

    def width(*arguments, **more):
        table = explain.segments(GradientLayout(random_state=0).fit(*arguments, **more)).table
        assert len(table) == 2 and (table.low < table.rate).all()
        return (table.high - table.low).mean()

    assert width(X, y) == pytest.approx(2 * 1.96 * (0.25 / 480) ** 0.5, rel=0.15)
    assert width(np.r_[X, X], np.r_[y, y]) == pytest.approx(width(X, y), rel=0.05)
    assert width(X, y, groups=donor) > 3 * width(X, y)


def test_each_segment_of_several_classes_tells_its_own(case):
    kind = case.r.integers(0, 3, 600)
    X, y = case.r.normal(size=(600, 4)) + 9 * np.eye(4)[kind], np.array(list("abc"), object)[kind]
    y[::7] = None
    model = GradientLayout(random_state=0).fit(X, y, sample_weight=np.arange(600) % 10 > 0)
    found = explain.segments(model)
    assert found.table["class"].tolist() == list("abc") and (found.labels == kind).all()
    assert explain.segments(model, output="b").table.rate.tolist() == [1, 0, 0]
    with pytest.raises(InputError, match="needs a picture"):
        explain.segments(GradientOuterProduct().fit(X, y))


def test_a_name_is_its_rule_with_round_bounds(case):
    tenure, plan = case.r.integers(0, 72, 2000) * 1.0, case.r.integers(0, 3, 2000)
    day = 86_400.0 * (19_723 + case.r.integers(0, 300, 2000))
    columns = [
        Column("tenure", "number", tenure),
        Column("contract", "label", plan, ("monthly", "one year", "two years")),
        Column("day", "date", day),
        Column("bill", "number", np.where(plan == 2, np.nan, case.r.random(2000))),
    ]
    for members, name in (
        ((plan == 0) & (tenure < 6), "tenure < 6, contract = monthly"),
        ((tenure >= 20) & (tenure < 30), "20 ≤ tenure < 30"),
        (day >= 86_400 * 19_905, "day ≥ 2024-07-01"),
    ):
        assert name_of(members, columns, np.zeros(4)) == (name, 1.0)
    assert name_of(plan == 2, columns[2:], np.zeros(2))[0] == "bill = (missing)"
