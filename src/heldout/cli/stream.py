"""``heldout stream``: prequential evaluation of anomaly detectors."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

import heldout
from heldout.base.errors import InputError, unknown
from heldout.cli import inputs, output
from heldout.cli import options as shared
from heldout.cli.options import Names, flag, given, whole_numbers
from heldout.files.options import listed

METRICS = ("average_precision", "roc_auc")
MAX_SERIES = 100  # auto_series keeps a model for each feature
SHORT_NAMES = {"ap": "average_precision", "auc": "roc_auc"}


def stream(
    context: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Files, - for standard input, data sets, or a family such as nab."
        ),
    ],
    detector: Annotated[
        Names,
        flag(
            "An id from 'heldout detectors', id:name=value,..., a config's .json file, or your own as "
            "module:object. May be repeated. Default: auto; auto_series for one feature; both for a time series.",
            "ID",
            "--detector",
            "--model",
        ),
    ] = None,
    label: Annotated[str | None, flag("The column that marks anomalies.", "COL")] = None,
    anomaly: Annotated[Names, flag("The anomalous label, unless it is 1, TRUE or yes.", "VALUE")] = None,
    normal: Annotated[Names, flag("Or the normal label; all others are anomalous.", "VALUE")] = None,
    time: Annotated[str | None, flag("The column of event times.", "COL")] = None,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    categorical: Annotated[Names, flag("Columns of names, for midas and m_stream.", "COL,...")] = None,
    warmup: Annotated[int | None, flag("Events that are learned before any is counted.", "N")] = None,
    seeds: Annotated[Names, flag("Detector seeds (default 0).", "N,...", "--seeds", "--seed")] = None,
    shuffle: Annotated[bool, flag("Shuffle rows that have no time order.", None, "--shuffle")] = False,
    threshold: Annotated[
        float | None, flag("Count incidents and false alarms at this score.", "SCORE")
    ] = None,
    budget: Annotated[float | None, flag("Or find the threshold for this many false alarms.", "N")] = None,
    per_day: Annotated[
        bool, flag("The budget is for a day, not for 1,000 events.", None, "--per-day")
    ] = False,
    vus_window: Annotated[int | None, flag("Also report VUS-PR, with this window.", "N")] = None,
    nab_profile: Annotated[str | None, flag("Also report the NAB score, such as standard.", "NAME")] = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    fail_under: shared.FailUnder = None,
    summary: shared.Summary = None,
    scores: Annotated[
        Path | None, flag("Write each event's scores (.csv, .tsv or .parquet).", "FILE")
    ] = None,
    n_jobs: shared.Jobs = 1,
    scheduler: shared.Scheduler = None,
    checkpoint: shared.Checkpoint = None,
    download: shared.Download = False,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    dates: Annotated[str | None, flag("day-first or month-first, for 01/02/2024.", "ORDER")] = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    sheet: shared.Sheet = None,
    skip_bad_rows: shared.SkipBadRows = False,
) -> None:
    """Compare anomaly detectors on a labelled stream.

    Each event is scored before it is learned. Every column of numbers is a feature, except the label, times
    and ids.
    """
    from heldout.base.checkpoint import OtherRunError

    floors = [(SHORT_NAMES.get(metric, metric), floor) for metric, floor in output.parse_floors(fail_under)]
    for metric, _ in floors:
        if metric not in METRICS:
            raise unknown("stream metric", metric, METRICS)
    if per_day and budget is None:
        raise InputError("--per-day needs --budget, the number of false alarms a day.")
    files = inputs.with_families(files)
    output.check_targets([*files, *(detector or ())], [summary, scores], [report])
    reading = shared.reading_options(context.params)
    with output.working():
        streams = inputs.by_name(files, lambda source: _open(source, download, reading, shuffle))
        detectors = inputs.by_name(
            detector or _default_detectors(streams[files[0]], shuffle), inputs.detector
        )
        compare = functools.partial(
            heldout.compare_detectors,
            stream=streams if len(streams) > 1 else streams[files[0]],
            keep_scores=scores is not None,
            n_jobs=n_jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            **given(seeds=whole_numbers("--seeds", seeds), warmup=warmup, threshold=threshold, budget=budget),
            **given(per="day" if per_day else None, vus_window=vus_window, nab_profile=nab_profile),
        )
        try:
            result = compare(detectors=detectors)
        except OtherRunError:  # the run in the folder may have begun when the default was auto alone
            if detector or len(detectors) == 1:
                raise
            del detectors["auto_series"]
            result = compare(detectors=detectors)
    remarks = [f"Features: {listed(streams[files[0]].names)}."] if len(streams) == 1 else []
    if not (detector or shuffle or "auto_series" in detectors):
        remarks.append("If the rows form a time series, also try --detector auto_series.")
    output.show(result, as_json, after=[" ".join(remarks)] if remarks else [])
    exports = {summary: lambda: result.overview().reset_index(), scores: lambda: _event_scores(result)}
    output.write_files(result, report, exports)
    judged = detectors if detector or result.best is None else [result.best]
    output.enforce(floors, judged, result.ci)


def _open(source: str, download: bool, reading: dict[str, Any], shuffle: bool) -> Any:
    from heldout.files.events import EventSource

    opened = inputs.named_dataset(source, "stream", download, reading)
    if opened is None:
        events = EventSource(source, **reading)
        if events.label is None:
            choices = listed(events.columns, "or")
            question = (
                f"Which column of {events.name} marks the anomalies? Choose from {choices} with --label."
            )
            raise InputError(" ".join([question, *events.rows.notes]))
        opened = heldout.Stream(events, events.name)
    return opened.shuffled() if shuffle else opened


def _default_detectors(stream: Any, shuffled: bool) -> list[str]:
    """Rows with times and several features may be a series, like metrics, or unrelated events, like payments."""
    if len(stream.names) == 1 and not shuffled:
        return ["auto_series"]
    first = next(stream.blocks())
    return ["auto", "auto_series"] if first.times is not None or _drifts(first.values) else ["auto"]


def _drifts(values: Any) -> bool:
    """Whether most features follow on from the row before, with a correlation over one half."""
    import numpy as np

    if len(values) < 100 or values.shape[1] > MAX_SERIES:
        return False
    with np.errstate(all="ignore"):
        spread, steps = values.var(axis=0), np.square(np.diff(values, axis=0)).mean(axis=0)
    return bool(2 * np.count_nonzero(steps < spread) > np.count_nonzero(spread))


def _event_scores(result: Any) -> Any:
    import pandas as pd

    frames = {outcome.name: pd.DataFrame(outcome.scores, copy=False) for outcome in result.streams}
    several = len(frames) > 1
    frame = pd.concat(frames, names=["stream"]).reset_index("stream") if several else frames.popitem()[1]
    frame["label"] = frame["label"].astype("Int8").mask(frame["label"] < 0)
    if "time" in frame:
        frame["time"] = pd.to_datetime(frame["time"], unit="s").dt.round("us")
    return frame
