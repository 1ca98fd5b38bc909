"""``heldout serve``: a head behind HTTP."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from heldout.base.errors import InputError, require
from heldout.cli import inputs, output
from heldout.cli.options import Names, flag


def serve(
    head: Annotated[Path, typer.Argument(metavar="HEAD", help="A file from heldout agent --save.")],
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8077,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(
            "--token",
            envvar="HELDOUT_TOKEN",
            metavar="TEXT",
            help="What clients must send. Prefer the variable.",
        ),
    ] = None,
    alias: Annotated[
        Names, flag("A renamed tool, and its name in the logs. May be repeated.", "NEW=OLD")
    ] = None,
    max_body_mb: Annotated[
        float, typer.Option(min=0.001, max=1024, metavar="MB", help="The largest request.")
    ] = 4,
    trust_extractor: Annotated[
        bool, flag("Run the head's extractors outside the sandbox.", None, "--trust-extractor")
    ] = False,
    redact: Annotated[
        str | None, flag("The function that redacted the head's logs, as module:object.", "FUNCTION")
    ] = None,
    no_redact: Annotated[bool, flag("Requests come redacted already.", None, "--no-redact")] = False,
) -> None:
    """Answer POST /decide and /filter with a head.

    GET /docs lists the endpoints. When the file changes, the new head takes over without dropping a request.
    """
    for module in ("starlette", "uvicorn", "prometheus_client"):
        require(module, "serve")
    from heldout.agents.serving import server
    from heldout.agents.serving.app import Service
    from heldout.agents.serving.served_head import ServedHead

    server.check_access(host, token)
    if bad := [text for text in alias or () if "=" not in text]:
        raise InputError(f"--alias takes NEW=OLD, a tool's name today and in the logs, not {bad[0]!r}.")
    logging.getLogger("heldout").addHandler(logging.StreamHandler())  # for reloads and failures
    if redact and no_redact:
        raise InputError("Give either --redact or --no-redact.")
    function: Any = inputs.users_object(redact) if redact else False if no_redact else None
    served = ServedHead(head, dict(text.split("=", 1) for text in alias or ()), trust_extractor, function)
    service = Service(served, token, round(max_body_mb * 2**20))
    server.run(service, host, port, lambda url: output.say(f"Serving {head} at {url}", err=True))
