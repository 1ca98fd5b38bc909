"""Stream metrics

Generated scores, with an incident of 20 events in every 2,000.
"""

# ruff: noqa: B023 (each timed function is called at once)
import importlib.util

from sklearn import metrics as sklearn_metrics

import heldout
from benchmarks.harness import Row, best_time, duration, run_process, speed_row

INCIDENTS = """
import numpy as np, heldout
scores = np.random.default_rng(0).normal(size={size})
labels = np.zeros(len(scores), bool)
labels.reshape(-1, 2000)[:, 1000:1020] = True
scores[labels] += 2
"""
CALLS = {
    "AP and ROC AUC": "heldout.average_precision(labels, scores), heldout.roc_auc(labels, scores)",
    "VUS-PR": "heldout.vus_pr(labels, scores)",
    "NAB score": "heldout.nab_score([labels], [scores])",
    "Incidents within a budget": "heldout.incident_metrics(labels, scores, budget=1)",
}


def rows():
    small, large = {}, {}
    exec(INCIDENTS.format(size=10_000), small)
    exec(INCIDENTS.format(size=1_000_000), large)
    pair = large["labels"], large["scores"]
    for name, peer in [
        ("average_precision", sklearn_metrics.average_precision_score),
        ("roc_auc", sklearn_metrics.roc_auc_score),
        ("precision_recall_curve", sklearn_metrics.precision_recall_curve),
    ]:
        mine, theirs = (best_time(lambda: f(*pair)) for f in (getattr(heldout, name), peer))
        yield speed_row(f"`{name}`, a million events", mine, {"scikit-learn": theirs})
    if importlib.util.find_spec("TSB_AD"):  # pip install --no-deps TSB-AD
        curve = importlib.import_module("TSB_AD.evaluation.basic_metrics").generate_curve
        pair = small["labels"].astype(int), small["scores"]
        theirs = {"TSB-AD": best_time(lambda: curve(*pair, 100), 1)}
        yield speed_row("`vus_pr`, 10,000 events", best_time(lambda: heldout.vus_pr(*pair)), theirs)
    for what, call in CALLS.items():
        seconds, peak = run_process("-c", INCIDENTS.format(size=10_000_000) + call)
        yield Row(f"{what}, 10 million events, whole process", f"{duration(seconds)}, {peak / 1e6:.0f} MB")
