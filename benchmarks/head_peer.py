"""tabagent's default head on our tables. It takes minutes on each, so its quality is kept in results/tabagent.json.

    python -m benchmarks.head_peer [TABLE ...]

measures the named tables anew, or all. tabagent uses e5-small-v2 where PyTorch is installed, as by `make bench`.
"""

import dataclasses
import importlib.util
import json
import sys
import time
from pathlib import Path

import tabagent
import tabagent.auto
import tabagent.datasets

import heldout
from benchmarks.head_tables import COMPARED, SET_ASIDE, SKILLS, folds_of
from heldout.crossval.scoring import default_metrics

FIGURES = Path(__file__).parent / "results" / "tabagent.json"


def peer_agent(table, embeds=False, **catboost):
    """tabagent's default agent for `table`, and the table in its form."""
    df = table.df.astype({name: object for name, column in table.df.items() if column.dtype == "category"})
    names = [field.name for field in dataclasses.fields(tabagent.DecisionSpec)]
    spec = tabagent.DecisionSpec(**{name: getattr(table.spec, name) for name in names})
    card = tabagent.datasets.card(SKILLS)
    if spec.candidate != card.spec.candidate:
        card = tabagent.auto.infer_card(
            df, spec, table.feature_columns, pair_embeddings=None if embeds else False
        )
    elif not embeds:
        card = dataclasses.replace(card, features=[f for f in card.features if "embedding" not in f.source])
    return tabagent.TabAgent(card, head=tabagent.TabHead(spec.kind, **catboost)), tabagent.DecisionTable(
        df, spec
    )


def recorded(name, table):
    """The kept figures, unless the table has changed its shape since."""
    figures = json.loads(FIGURES.read_text()).get(name)
    return figures if figures and figures["shape"] == list(table.df.shape) else None


def measure(table):
    """The figures to keep, and the CPU seconds, which hold for this machine only."""
    embeds = all(importlib.util.find_spec(name) for name in ("torch", "transformers"))
    agent, theirs = peer_agent(table, embeds, thread_count=1)
    folds, start = folds_of(table), time.process_time()
    oof = tabagent.cross_validate(agent, theirs, folds=folds, seeds=[0]).oof.reset_index(drop=True)
    seconds, metric = time.process_time() - start, default_metrics(table.spec.kind)[0]
    return {
        "shape": list(table.df.shape),
        "value": round(heldout.CVResult(table, oof, folds).per_group(metric).mean(), 3),
        "embeddings": any("embedding" in feature.source for feature in agent.card.features),
    }, seconds


if __name__ == "__main__":
    tables = COMPARED | SET_ASIDE
    for name in sys.argv[1:] or tables:
        figures = {name: measure(tables[name]())[0]}
        FIGURES.write_text(json.dumps(json.loads(FIGURES.read_text()) | figures, indent=1) + "\n")
