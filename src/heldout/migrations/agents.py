"""The format of an onboarded head, and the stored results about agents."""

from typing import Any

from heldout.base.registry import Format, migration, register_classes, register_format

register_classes(
    DiscoveryCVResult="heldout.agents.onboarding.crossval:DiscoveryCVResult",
    Filtering="heldout.agents.onboarding.filtering:Filtering",
    LiveTurns="heldout.agents.onboarding.live:LiveTurns",
    OnboardReport="heldout.agents.onboarding.report:OnboardReport",
    ReplayResult="heldout.agents.replay.result:ReplayResult",
    TokenPrices="heldout.agents.onboarding.costs:TokenPrices",
    ToolUseChange="heldout.agents.replay.changes:ToolUseChange",
)


def _load(data: bytes, source: Any, **options: Any) -> Any:
    from heldout.agents.onboarding.head import read_head

    return read_head(data, source, **options)


register_format(
    Format(
        "heldout.head",
        {1: 1, 2: 2, 3: 3, 4: 3},
        sealed="head",
        load=_load,
        options=("trust_extractor", "sandbox", "redact"),
    )
)


@migration("heldout.head", 2)
def _head_gains_what_it_knows_of_tools(body: dict[str, Any]) -> dict[str, Any]:
    """The report's table shows which tools were called, and which came together."""
    from heldout.agents.onboarding.known_tools import by_popularity, find_companions
    from heldout.base import codec

    rows = codec.decode(body["report"]["leaderboard"]["table"]["df"])
    slates, tasks = "candidate" in rows, rows["task"].astype(object)
    chosen = rows.loc[rows["label"] == 1, "candidate"] if slates else rows["label"]
    popular = by_popularity(set(zip(tasks[chosen.index], chosen, strict=True)))
    offers = rows["candidate"].astype(object).groupby([tasks, rows["decision"]]) if slates else ()
    return body | {
        "call_model": None,
        "retriever": None,
        "popular": popular,
        "companions": find_companions(((set(names), [task]) for (task, _), names in offers), popular),
        "mask_secrets": not body.pop("keys_only", True),  # heads of version 1 learned from unmasked passwords
    }


@migration("heldout.head", 3)
def _head_asks_for_no_redaction(body: dict[str, Any]) -> dict[str, Any]:
    return body | {"redacted": False}


@migration("OnboardReport", 2)
def _report_claims_nothing_live(fields: dict[str, Any]) -> dict[str, Any]:
    """It was measured on calling turns alone, and counted a saved LLM call for each tool that it named."""
    from dataclasses import replace

    from heldout.agents.discovery.decisions import component_of

    if component_of(fields["decision"]) is None:
        curve = fields["deferral"].curve.assign(calls_saved=0.0, cost_saved=float("nan"))
        fields["deferral"] = replace(fields["deferral"], calls_saved=0.0, cost_saved=None, curve=curve)
    on_discovery = ("No LLM was used", f"{fields['discovery'].model} proposed")
    remarks = tuple(line for line in fields.pop("sentences") if line.startswith(on_discovery))
    return fields | {"live": None, "filtering": None, "remarks": remarks}
