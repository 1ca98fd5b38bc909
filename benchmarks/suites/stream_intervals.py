"""Coverage of stream intervals

Each design generates labels and the scores of two detectors from a known process; the truth is the metric on
3 million events. A row gives the share of 300 streams whose 95% interval held the truth, for average precision
and ROC AUC, and for the paired difference in each. The margin of error is about 3 points. The method's
constants were set on designs like these; the last two were added after an earlier version failed them.
"""

import numpy as np

from benchmarks.harness import Row
from benchmarks.stream_designs import DESIGNS
from heldout import Comparison
from heldout.metrics.curves import METRICS
from heldout.prequential.judging import Judging, judge
from heldout.prequential.passes import Events, Trace
from heldout.stats.blocks import IMAGINED


def compare_scores(labels, stronger, weaker, rng, n_resamples=400):
    """`compare_detectors` from the point where the detectors have run."""
    events = Events(labels.astype(np.int8), None, np.zeros(0, int), np.zeros(0, int), ())
    traces = {"a": [Trace(stronger, 0)], "b": [Trace(weaker, 0)]}
    outcome = judge("generated", "", events, traces, Judging((), {}, {}, None, n_resamples), rng)
    return Comparison((outcome,), (), (), {"a": "", "b": ""}, {}, {}, n_resamples, {}, (), IMAGINED)


def coverage(design, repeats=300, seed=2026):
    """The share covered for each metric, then for each difference."""
    rng, truth = np.random.default_rng(seed), design.truth()
    targets = [truth[metric][0] for metric in METRICS] + [np.subtract(*truth[metric]) for metric in METRICS]
    covered = []
    for _ in range(repeats):
        result = compare_scores(*design.draw(rng), rng)
        intervals = [result.ci("a", m) for m in METRICS] + [result.compare("a", "b", m) for m in METRICS]
        covered.append(
            [found.low <= target <= found.high for found, target in zip(intervals, targets, strict=True)]
        )
    return np.mean(covered, axis=0)


def rows():
    for design in DESIGNS:
        shares = coverage(design)
        text = "AP {:.0%}, ROC AUC {:.0%}; differences {:.0%}, {:.0%}".format(*shares)
        yield Row(design.name, text, target="at least 90%", met=bool(shares.min() >= 0.9))
