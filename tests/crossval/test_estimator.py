from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from heldout import DecisionSpec, DecisionTable, cross_validate
from tests.crossval.tables import SPEC, frame


def p_at_r(model, df, spec=SPEC):
    return cross_validate(model, DecisionTable(df, spec), seeds=[0], n_splits=2).ci("p@r").estimate


def classified(model, classes):
    df = pd.DataFrame({"task": range(60), "x": [-5, 0, 5] * 20, "y": classes * 20})
    return cross_validate(
        model, DecisionTable(df, DecisionSpec("single", "task", "y")), seeds=[0], n_splits=2
    )


@pytest.mark.parametrize("classes", [[2, 1, 10], [2.0, 1.0, 10.0], ["b", "a", "c"]])
def test_settings_name_the_tables_own_classes(classes):
    wanted = 1 if classes[1] == 1 else "a"
    assert set(classified(DummyClassifier(strategy="constant", constant=wanted), classes).oof[0]) == {wanted}
    weighted = LogisticRegression(class_weight={name: 1 if name == wanted else 1e-9 for name in classes})
    assert set(classified(weighted, classes).oof[0]) == {wanted}


@pytest.mark.parametrize("classes", [[2, 1, 10], [0.5, 0.25, 1.0], [1, "a", "b"], [(1, 2), (0, 1), (3, 4)]])
def test_any_classes_come_back_with_their_own_probability(classes):
    result = classified(LogisticRegression(), classes)
    assert result.oof[0].tolist() == classes * 20
    assert result.confidence[0].min() > 0.8
    assert "accuracy 1.000" in str(result)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(make_union(TfidfVectorizer(), CountVectorizer()), LogisticRegression()),
        OneVsRestClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression())),
        VotingClassifier(
            [
                (
                    "a",
                    make_pipeline(
                        make_column_transformer((TfidfVectorizer(), "request")), LogisticRegression()
                    ),
                )
            ],
            voting="soft",
        ),
        make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()),
    ],
)
def test_the_first_step_gets_what_it_reads_however_deep_it_lies(model):
    df = frame().drop(columns="hint")
    assert p_at_r(model, df.assign(request=np.where(df["used"], "this is right", "this is wrong"))) == 1


def test_column_names_need_not_be_text_and_numbers_may_be_objects():
    df = frame().assign(request="a b c")
    expected = p_at_r(LogisticRegression(), df)
    assert expected > 0.3
    assert p_at_r(LogisticRegression(), df.assign(hint=df["hint"].map(Decimal))) == expected
    renamed = df.rename(columns={"tool": 0, "hint": 7})
    assert p_at_r(LogisticRegression(), renamed, DecisionSpec("ranking", "task", "used", 0)) == expected


def test_a_pipeline_is_named_after_its_last_step():
    model = make_pipeline(FunctionTransformer(), DummyClassifier())
    assert cross_validate(model, DecisionTable(frame(), SPEC), seeds=[0]).name == "DummyClassifier"
