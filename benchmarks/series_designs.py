"""Generated series with planted incidents, labelled with windows as NAB's are."""

import numpy as np

INCIDENTS = ("spike", "shift", "variance", "period", "missing cycle")


def _wander(rng, count, memory):
    values, steps = np.zeros(count), rng.normal(size=count) * np.sqrt(1 - memory**2)
    for index in range(1, count):
        values[index] = memory * values[index - 1] + steps[index]
    return values


def _season(rng, phase):
    wave = sum(np.sin(2 * np.pi * (k * phase + rng.random())) / k**1.5 for k in (1, 2, 3))
    return np.tanh(4 * wave) if rng.random() < 0.3 else wave


def planted(rng, incident):
    """One series with a season, noise of a random kind and size, a slow wander, and one or two incidents."""
    count, period = rng.integers(2000, 8000), rng.choice([24, 48, 96, 144, 288])
    starts = (count * np.array([rng.uniform(0.35, 0.55), rng.uniform(0.7, 0.9)])).astype(int)
    starts = rng.permutation(starts)[: rng.integers(1, 3)]
    during = np.zeros(count, bool)
    for start in starts:
        during[start : start + (rng.integers(1, 4) if incident == "spike" else period)] = True
    phase = np.cumsum(np.where(during & (incident == "period"), rng.choice([0.5, 2.0]), 1.0)) / period
    season = _season(rng, phase) * (incident in ("period", "missing cycle") or rng.random() < 0.6)
    if incident == "missing cycle":
        season[during] = np.quantile(season, rng.choice([0.1, 0.5]))
    noise = [rng.normal(size=count), rng.standard_t(4, count), _wander(rng, count, 0.8)]
    noise = (*noise, rng.poisson(2, count) - 2.0)[rng.integers(4)]
    size = rng.uniform(0.05, 0.3)
    values = season + size * (noise + rng.uniform(0, 1) * _wander(rng, count, 0.998))
    if incident == "variance":
        values += during * size * noise * rng.uniform(1.5, 3)
    elif incident == "spike":
        values += during * size * rng.choice([-1, 1]) * rng.uniform(6, 15)
    elif incident == "shift":
        for start in starts:
            values[start:] += size * rng.choice([-1, 1]) * rng.uniform(3, 8)
    return values[:, None], windows(count, starts)


def windows(count, starts):
    """NAB's labels: a tenth of the series, shared among windows centred on the incidents."""
    labels, half = np.zeros(count, int), count // (20 * len(starts))
    for start in starts:
        labels[max(start - half, 0) : start + half] = 1
    return labels


def planted_series(each=20):
    """Each kind of incident, mapped to its series and their labels."""
    rng = np.random.default_rng(0)
    return {incident: [planted(rng, incident) for _ in range(each)] for incident in INCIDENTS}
