from functools import cache

import numpy as np
import pandas as pd
import pytest

from symgeo import Model, SymgeoError, fit

T = np.arange(6.0)
Y = np.array([0.1, 2.2, 3.9, 6.1, 8.2, 9.7])


@cache
def line():
    return Model("exp(-(y - b*t)^2/2)/sqrt(2*pi)", x="y", covariates="t")


@pytest.mark.parametrize(
    "data",
    [
        np.c_[Y, T],
        list(zip(Y, T, strict=True)),
        {"t": list(T), "y": pd.Series(Y, dtype="Float64")},
        pd.DataFrame({"T": T, "note": "", " Y": Y}),
        np.rec.fromarrays([T, Y], names="t,y"),
        list(np.rec.fromarrays([T, Y], names="t,y")),
        list(pd.DataFrame({"t": T, "y": Y}).itertuples()),
        [row for _, row in pd.DataFrame({"t": T, "y": Y}).iterrows()],
        pd.DataFrame({"t": pd.Categorical(T), "y": Y}),
    ],
)
def test_columns_are_matched_by_name_and_arrays_by_position(data):
    assert fit(line(), data).estimate["b"] == pytest.approx(T @ Y / (T @ T))


def test_a_lone_column_may_have_any_name_beside_those_of_the_options():
    frame = pd.DataFrame({"count": [3, 1], "hours": [1.0, 5.0]})
    assert fit("l*exp(-l*x)", frame, weights="Count").estimate["l"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"dose": T, "response": Y}), "which is y, t"),
        (pd.DataFrame({"t": T, "other": Y}), "which is y"),
        ({"t": T, "y": Y[:-1]}, "one length"),
        ({"t": T, "y": [*Y[:-1], None]}, "position 5.*missing"),
        ({"t": list("abcdef"), "y": Y}, "for t. Convert text.*0 and 1 for each group"),
        ({"t": pd.date_range("2020", periods=6, tz="UTC"), "y": Y}, "Convert dates"),
        ({"t": np.ma.array(T.astype("m8[ns]")), "y": Y}, "Convert dates"),
        ({"t": np.ma.masked_equal(T, 2), "y": Y}, "position 2.*missing"),
        ({"t": pd.Series(T)[::-1], "y": pd.Series(Y)}, "different indexes"),
        (pd.DataFrame(np.c_[Y, T, T], columns=["y", "t", "t"]), "Several columns are named t"),
        (Y, "row of 2"),
        ([], "nothing to fit"),
        ("data.csv", "must be an array"),
    ],
)
def test_unclear_data_are_refused(data, message):
    with pytest.raises(SymgeoError, match=message):
        fit(line(), data)


def test_values_outside_the_support_are_not_to_be_skipped():
    with pytest.raises(SymgeoError, match="would bias") as caught:
        fit("l*exp(-l*x)", [1, -1])
    assert "skip" not in str(caught.value)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pd.Series(Y), {"weights": pd.Series(T)[::-1]}, "different indexes"),
        (pd.DataFrame({"x": Y}), {"weights": pd.Series(T)[::-1]}, "different indexes"),
        (pd.DataFrame({"x": [1, 2, 3], "Count": [50, 3, 1]}), {}, "weights='Count'"),
        (pd.Series([1, 1, 2, 1, 2, 3]).value_counts(), {}, "value_counts"),
        (pd.Series([1, 1, 2, 1, 2, 3]).value_counts().to_frame(), {}, "value_counts"),
        ({"x": Y, "censored": T > 3}, {"event": "censored"}, "the opposite"),
        ([1, np.nan], {"upper": [1, 3]}, "Give -inf as its value"),
        ([1, np.nan], {"event": [1, 0]}, "last seen"),
        ({"x": Y, "l": T}, {}, "takes it for a parameter"),
    ],
)
def test_what_would_be_misread_is_refused(data, options, message):
    with pytest.raises(SymgeoError, match=message):
        fit("l*exp(-l*x)", data, **options)


@pytest.mark.parametrize("labels", [["y_obs", "x_obs"], [1, 0]])
def test_two_variables_are_not_taken_from_columns_of_other_names(labels):
    pair = Model("a*b*exp(-a*x - b*y)", x="x, y", support=[(0, "oo")] * 2)
    with pytest.raises(SymgeoError, match="not clear which is x, y"):
        fit(pair, pd.DataFrame(np.c_[Y, T], columns=labels))


def test_a_column_of_counts_may_be_the_observations():
    frame = pd.DataFrame({"count": [1, 4, 1]})
    assert [fit("l*exp(-l*x)", data).estimate["l"] for data in (frame, frame["count"])] == pytest.approx([0.5, 0.5])


def test_a_value_in_a_gap_of_the_support_is_refused():
    gapped = Model("Piecewise((p, x < 1), (0, x < 2), (1 - p, True))", support=(0, 3), domain={"p": (0, 1)})
    with pytest.raises(SymgeoError, match=r"position 1.*outside the support"):
        fit(gapped, [0.5, 1.5, 2.5])


def test_the_sizes_of_groups_are_observations_only_if_the_groups_are_periods():
    frame = pd.DataFrame({"claims": [1, 1, 2, 2, 2, 5], "year": [2001, 2001, 2002, 2002, 2002, 2002]})
    with pytest.raises(SymgeoError, match="groupby"):
        fit("l*exp(-l*x)", frame.groupby("claims").size())
    assert fit("l*exp(-l*x)", frame.groupby("year").size()).estimate["l"] == pytest.approx(1 / 3)
