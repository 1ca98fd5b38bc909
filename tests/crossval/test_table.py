import pickle

import numpy as np
import pandas as pd
import pytest

from heldout import DecisionSpec, DecisionTable, InputError, per_decision
from tests.crossval.tables import SPEC, frame, scored


def with_cell(column, value, row=7):
    df = frame().astype({column: object})
    df.loc[row, column] = value
    return df


@pytest.mark.parametrize(
    ("df", "message"),
    [
        (with_cell("task", "1"), "two spellings of one id"),
        (with_cell("task", None), "'task' is empty in row 7"),
        (with_cell("tool", np.nan), "'tool' is empty in row 7"),
        (with_cell("used", 2), "is 2 in row 7"),
        (with_cell("used", -1), "is -1 in row 7"),
        (with_cell("used", "1"), "is '1' in row 7"),
        (with_cell("used", None), "missing in row 7"),
        (with_cell("used", None).astype({"used": "Int64"}), "missing in row 7"),
        (with_cell("used", 2).iloc[5:], "in row 7"),
        (with_cell("tool", "tool0"), "Rows 5 and 7"),
        (frame().rename(columns={"used": "Used"}), "Did you mean 'Used'"),
        (frame().rename(columns={"hint": "used"}), "two columns"),
        (frame().iloc[:0], "no rows"),
    ],
)
def test_a_bad_table_names_the_cause_and_place(df, message):
    with pytest.raises(InputError, match=message):
        DecisionTable(df, SPEC)


@pytest.mark.parametrize("dtype", [bool, float, object, "boolean", "Int8", "category"])
def test_labels_of_any_type_are_the_same(dtype):
    assert DecisionTable(frame().astype({"used": dtype}), SPEC).labels.tolist() == frame()["used"].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rank", "task", "used", "tool"), "Did you mean 'ranking'"),
        (("ranking", "task", "used"), "needs candidate"),
        (("single", "task", "used", "tool"), "no candidate column"),
        (("policy", "task", "used", "tool"), "needs reward"),
        (("ranking", "task", "tool", "tool"), "both an id"),
    ],
)
def test_a_bad_spec(arguments, message):
    with pytest.raises(InputError, match=message):
        DecisionSpec(*arguments)


def test_a_decision_may_not_span_tasks():
    df = frame().assign(step=0)
    with pytest.raises(InputError, match=r"spans the groups 0 and 1.*\('task', 'step'\)"):
        DecisionTable(df, DecisionSpec("ranking", "task", "used", "tool", decision=("step",)))


def test_outcomes_are_absent_from_the_unlabelled_view():
    spec = DecisionSpec("policy", "task", "used", "tool", reward="reward", eval=("latency",))
    view = DecisionTable(frame().assign(reward=1.0, latency=2), spec).drop_labels()
    assert list(view.df.columns) == ["task", "tool", "request", "hint"]
    with pytest.raises(InputError, match="no labels"):
        _ = view.labels


def test_a_subset_equals_a_table_built_from_its_rows():
    df = frame().sample(frac=0.6, random_state=0)
    part, fresh = (
        DecisionTable(df, SPEC).subset([3, 21, 10]),
        DecisionTable(df[df["task"].isin([3, 21, 10])], SPEC),
    )
    pd.testing.assert_frame_equal(part.df, fresh.df)
    for name in ("groups", "candidates", "decisions", "group_codes", "candidate_codes", "order", "offsets"):
        np.testing.assert_array_equal(getattr(part, name), getattr(fresh, name))
    with pytest.raises(InputError, match="no group 99"):
        part.subset([3, 99])


def test_polars_arrow_and_pickle_give_the_same_table():
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    table = DecisionTable(frame(), SPEC)
    for other in (polars.from_pandas(frame()), arrow.Table.from_pandas(frame())):
        assert DecisionTable(other, SPEC).fingerprint() == table.fingerprint()
    assert pickle.loads(pickle.dumps(table)).fingerprint() == table.fingerprint()


@pytest.mark.parametrize("dtype", [None, "category", object])
def test_ids_edited_in_place_are_noticed(dtype):
    df = frame(6).assign(task=lambda df: "task" + df["task"].astype(str))
    table = DecisionTable(df.astype({"task": dtype}) if dtype else df, SPEC)
    table.df.loc[:4, "task"], table.df.loc[15:19, "task"] = "task3", "task0"
    expected = per_decision(DecisionTable(table.df, SPEC), df["hint"], "mrr")
    assert not expected.equals(per_decision(DecisionTable(df, SPEC), df["hint"], "mrr"))
    assert per_decision(table, df["hint"], "mrr").equals(expected)
    assert table.subset(["task0"]).df["hint"].tolist() == df["hint"][15:20].tolist()


def test_a_result_refuses_swapped_ids_but_not_respelled_ones():
    result = scored(DecisionTable(frame(), SPEC), frame()["hint"])
    before = result.ci("mrr")
    result.table.df["tool"] = result.table.df["tool"].str.upper()
    assert result.ci("mrr") == before
    result.table.df["task"] = result.table.df["task"].to_numpy()[::-1]
    with pytest.raises(InputError, match="were moved"):
        result.ci("mrr")


@pytest.mark.parametrize("dtype", ["int64", "Int64", "int8[pyarrow]", "string", "category", object])
def test_ids_of_every_type_are_sorted_by_their_text(dtype):
    ids = pd.Series([10, -3, 2, 0, 100, -20]).astype(dtype)
    table = DecisionTable(pd.DataFrame({"task": ids, "y": 1}), DecisionSpec("single", "task", "y"))
    assert list(map(str, table.groups)) == sorted(map(str, ids))
    assert table.groups[table.group_codes].tolist() == ids.tolist()


def test_a_spec_without_a_group_says_what_to_do():
    with pytest.raises(InputError, match="read_table"):
        DecisionSpec("single", None, "y")
