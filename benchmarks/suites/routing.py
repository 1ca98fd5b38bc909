"""Routing by cost

RouteLLM's outcomes of GPT-4 and Mixtral on MMLU (with the subject as a column) and GSM8K, priced at 1 and 0. The
figure is the share of the gap in accuracy between the two that a router recovers, averaged along the cost curve
from all Mixtral to all GPT-4: the area under `frontier()`, at the cost really spent, with every rule made inside
its fold. A random mix has 0.5. The peer is scikit-learn's ridge on the TF-IDF of the request and the one-hot subject,
fitted to each arm's outcome, on the same five folds, at the best of three penalties, and routed by the same rule.
The head runs without sentence embeddings. Its settings for policies were chosen on GSM8K; MMLU was set aside.
"""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

import heldout
from benchmarks.harness import Row
from heldout.datasets.tables import ROUTELLM_MODELS

TARGETS = {"routellm/mmlu": 0.675, "routellm/gsm8k": 0.60}


class TfidfRidge:
    """Both arms are offered in every decision, so the rows come in pairs. Words are counted once."""

    def __init__(self, counts, subjects, alpha):
        self.counts, self.subjects, self.alpha = counts, subjects, alpha

    def clone(self, seed):
        return TfidfRidge(self.counts, self.subjects, self.alpha)

    def fit(self, table):
        rows = table.df["row"].to_numpy()[::2]
        self.weighting = TfidfTransformer(sublinear_tf=True).fit(self.counts[rows])
        self.ridge = Ridge(self.alpha).fit(self.features(rows), table.rewards.reshape(-1, 2))

    def features(self, rows):
        return sparse.hstack([self.weighting.transform(self.counts[rows]), self.subjects[rows]], "csr")

    def score(self, table):
        return self.ridge.predict(self.features(table.df["row"].to_numpy()[::2])).ravel()


def gap_recovered(result):
    frontier = result.frontier()
    weak, strong = frontier[frontier["policy"] == "fixed arm"].sort_values("cost")["value"]
    curve = frontier[frontier["policy"] == "router"].sort_values("cost")
    return (np.interp(np.linspace(0, 1, 1001), curve["cost"], curve["value"]).mean() - weak) / (strong - weak)


def rows():
    for name, target in TARGETS.items():
        table = heldout.with_prices(
            heldout.datasets.load(name), dict(zip(ROUTELLM_MODELS, (1, 0), strict=True))
        )
        head = heldout.cross_validate(
            heldout.TabAgent(head=heldout.TabHead("policy", embed=False)), table, seeds=[0]
        )
        ours = gap_recovered(head)
        counts = CountVectorizer().fit_transform(table.df["request"])
        subjects = OneHotEncoder().fit_transform(table.df.assign(any=0).filter(["any", "subject"]))
        numbered = table.with_df(table.df.assign(row=range(len(table))))
        peer = max(
            gap_recovered(heldout.cross_validate(TfidfRidge(counts, subjects, alpha), numbered, seeds=[0]))
            for alpha in (3, 10, 30)
        )
        yield Row(
            f"Gap recovered, {name}",
            f"{ours:.3f}",
            f"TF-IDF ridge {peer:.3f}",
            "",
            f"above {target} and the peer",
            bool(ours > max(target, peer)),
        )
        yield Row(f"The default router, {name}", str(head.routing()))
