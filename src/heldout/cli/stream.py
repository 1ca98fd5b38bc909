"""``heldout stream``: prequential evaluation of anomaly detectors."""

import datetime
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import heldout
from heldout.base.errors import InputError, unknown
from heldout.cli import inputs, output
from heldout.cli import options as shared
from heldout.cli.options import Names, flag, given, whole_numbers
from heldout.files.options import listed

METRICS = ("average_precision", "roc_auc", "incident_average_precision")
MAX_SERIES = 100  # auto_series keeps a model for each feature
SHORT_NAMES = {"ap": "average_precision", "auc": "roc_auc", "incident_ap": "incident_average_precision"}
UNLABELLED_BUDGET = 1.0  # alerts per 1,000 events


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
    incidents: Annotated[
        str | None,
        flag("Labels from a file: windows of time (CSV or NAB's JSON), or one label a line.", "FILE"),
    ] = None,
    history: Annotated[str | None, flag("Earlier rows, which are learned but never judged.", "FILE")] = None,
    by: Annotated[Names, flag("Make a stream of each host or customer in these columns.", "COL,...")] = None,
    pivot: Annotated[Names, flag("The columns that name a long file's metrics.", "COL,...")] = None,
    counters: Annotated[Names, flag("Running totals, to turn into rates.", "COL,...")] = None,
    gauges: Annotated[Names, flag("Columns that are never turned into rates.", "COL,...")] = None,
    time: Annotated[str | None, flag("The column of event times.", "COL")] = None,
    time_zone: Annotated[
        str | None, flag("The zone of times that name none, such as Europe/Berlin (default UTC).", "ZONE")
    ] = None,
    features: shared.Features = None,
    ignore: shared.Ignore = None,
    categorical: Annotated[Names, flag("Columns of names, for midas and m_stream.", "COL,...")] = None,
    warmup: Annotated[int | None, flag("Events that are learned before any is counted.", "N")] = None,
    seeds: Annotated[Names, flag("Detector seeds (default 0).", "N,...", "--seeds", "--seed")] = None,
    shuffle: Annotated[bool, flag("Shuffle rows that have no time order.", None, "--shuffle")] = False,
    threshold: Annotated[
        float | None, flag("Count incidents and false alerts at this score.", "SCORE")
    ] = None,
    budget: Annotated[
        float | None, flag("Or allow each stream this many false alerts per 1,000 events.", "N")
    ] = None,
    per_day: Annotated[
        bool, flag("The budget is for a day, not for 1,000 events.", None, "--per-day")
    ] = False,
    mute: Annotated[
        int | None, flag("Quiet events that must follow an alert before the next; 0 mutes nothing.", "N")
    ] = None,
    save: Annotated[
        Path | None, flag("Write the best detector as a monitor for 'heldout watch'.", "MONITOR")
    ] = None,
    tune: Annotated[
        bool, flag("Choose parameters on the earlier half; judge on the later.", None, "--tune")
    ] = False,
    label_delay: Annotated[
        str | None, flag("Your classifier learns each label so late: events, or a time such as 6h.", "DELAY")
    ] = None,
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
    """Find the best anomaly detector and its threshold for a stream.

    Each event is scored before it is learned. Every column of numbers is a feature, except the label, times
    and ids. Without labels you get thresholds and the most unusual episodes.
    """
    floors = [(SHORT_NAMES.get(metric, metric), floor) for metric, floor in output.parse_floors(fail_under)]
    for metric, _ in floors:
        if metric not in METRICS:
            raise unknown("stream metric", metric, METRICS)
    if per_day and budget is None:
        raise InputError("--per-day needs --budget, the number of false alerts a day.")
    files = inputs.with_families(files)
    sources = [*files, *(detector or ()), *filter(None, (incidents, history))]
    output.check_targets(sources, [summary, scores], [report, save])
    reading = shared.reading_options(context.params) | given(incidents=incidents, history=history)
    reading |= given(
        **{name: shared.split(context.params[name]) for name in ("by", "pivot", "counters", "gauges")}
    )
    with output.working():
        detectors = inputs.by_name(detector or [], inputs.detector)
        if save is not None:
            from heldout.monitor.state import check_unwatched

            check_unwatched(save)
            _check_savable(files, detectors, threshold is not None or budget is not None, shuffle)
        streams = _open(files, download, reading, shuffle)
        labelled = any(each.labelled for each in streams)
        if not labelled and floors:
            raise InputError(
                "--fail-under needs labels. Name their column with --label, or give --incidents."
            )
        if not labelled and threshold is None and budget is None:
            budget = UNLABELLED_BUDGET
        result = heldout.compare_detectors(
            detectors or _default_detectors(streams, labelled, shuffle),
            streams,
            baselines=labelled,
            tune=tune,
            keep_scores=scores is not None,
            n_jobs=n_jobs,
            scheduler=scheduler,
            checkpoint=checkpoint,
            **given(seeds=whole_numbers("--seeds", seeds), warmup=warmup, label_delay=_delay(label_delay)),
            **given(threshold=threshold, budget=budget, per="day" if per_day else None),
            **given(
                mute=0 if shuffle and mute is None else mute, vus_window=vus_window, nab_profile=nab_profile
            ),
        )
    output.show(result, as_json)
    exports = {
        summary: lambda: result.overview().reset_index(),
        scores: lambda: _event_scores(result, streams),
    }
    output.write_files(result, report, exports)
    deployed = [result.recommended] if save else []
    judged = dict.fromkeys(
        [*result.definitions, *deployed] if detector else deployed or [result.best or result.recommended]
    )
    output.enforce(floors, judged, result.ci, result.findings)
    if save is not None:  # only now, so that a failed check replaces no monitor
        with output.working():
            result.monitor(streams).save(save)
        command = f"heldout watch FILE --state {shlex.quote(str(save))}"
        output.say(
            f"Wrote {save}, with {result.ranking.named(result.recommended)}. To run it: {command}", err=True
        )


def _check_savable(files: list[str], detectors: dict[str, Any], has_rule: bool, shuffled: bool) -> None:
    """Refuse before the work, not after it."""
    if not has_rule:
        raise InputError(
            "--save needs to know when to alert. Add --budget N, the false alerts that you accept."
        )
    if len(set(files)) > 1:
        raise InputError(
            "--save makes a monitor of one source. Put the series in one file, and name them with --by."
        )
    if shuffled:
        raise InputError("--save goes on from the last row, so it cannot be used with --shuffle.")
    for name, entry in detectors.items():
        if not isinstance(entry, heldout.DetectorConfig):
            raise InputError(f"--save stores no code, so it takes only catalog detectors, and not {name}.")


def _open(files: list[str], download: bool, reading: dict[str, Any], shuffle: bool) -> list[Any]:
    streams, sources = [], list(dict.fromkeys(files))
    for source in sources:
        dataset = inputs.named_dataset(source, "stream", download, reading)
        found = heldout.Stream.split(source, **reading) if dataset is None else dataset
        parts = list(found.values()) if isinstance(found, dict) else [found]
        notes = [f"Features: {listed(parts[0].names)}."] * (len(sources) == 1)
        for each in parts:
            name = each.name if len(sources) == 1 else f"{source}: {each.name}" if each.series else source
            streams.append((each.shuffled() if shuffle else each).named(name, notes))
    return streams


def _default_detectors(streams: list[Any], labelled: bool, shuffled: bool) -> list[str]:
    """Labels tell whether rows with times are a series, like metrics, or unrelated events, like payments."""
    from heldout.prequential.sources import Preview

    preview, width = Preview(streams), len(streams[0].names)
    if shuffled or width > MAX_SERIES or not (preview.is_series or (preview.timed and labelled)):
        return ["auto"]
    return ["auto", "auto_series"] if labelled and width > 1 else ["auto_series"]


def _delay(text: str | None) -> int | datetime.timedelta | None:
    if text is None or text.isdecimal():
        return None if text is None else int(text)
    import pandas as pd

    try:
        if text[-1:].isalpha() and isinstance(
            delay := pd.Timedelta(re.sub(r"(?<=\d)d", "D", text)), datetime.timedelta
        ):
            return datetime.timedelta(seconds=delay.total_seconds())
    except ValueError:
        pass
    raise InputError(
        f"--label-delay takes a number of events, or a time such as 30min, 6h or 2d, not {text!r}."
    )


def _event_scores(result: Any, streams: list[Any]) -> Any:
    """The series keep the names that they have in the user's file."""
    import pandas as pd

    spelled = {each.name: each.series for each in streams if each.series and "#" in each.name}
    frames = {
        spelled.get(each.name, each.name): pd.DataFrame(each.scores, copy=False) for each in result.streams
    }
    several = len(streams) > 1
    frame = pd.concat(frames, names=["stream"]).reset_index("stream") if several else frames.popitem()[1]
    frame["label"] = frame["label"].astype("Int8").mask(frame["label"] < 0)
    if "time" in frame:
        frame["time"] = pd.to_datetime(frame["time"], unit="s").dt.round("us")
    return frame
