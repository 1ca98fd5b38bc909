"""LLM providers behind one small interface. Retries and Retry-After are left to their SDKs."""

import functools
import os
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Protocol

from heldout.base.errors import InputError, require

DEFAULT_OPENAI_MODEL = "gpt-5.4-mini"
DEFAULT_ANTHROPIC_MODEL = "claude-sonnet-5"
# An unset variable or a setting read as text gives these, and whoever passes one means to send nothing.
_NO_MODEL = ("", "none", "null", "false", "no", "off", "0")
_SETUP_STATUSES = (401, 403, 404)  # a wrong key, address or model: every other call would fail too
_MISSHAPEN = (AttributeError, LookupError, RecursionError, TypeError, ValueError)  # the SDKs check no reply
_ANTHROPIC_VERSION = "2023-06-01"
_SHORTEST_KEY = 10  # a placeholder such as "EMPTY" is no secret, and may be a word of the answer
_JSON_HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "heldout"}
_PROBLEMS = {
    **dict.fromkeys(["refusal", "content_filter"], "the model refused"),
    **dict.fromkeys(
        ["length", "model_length", "max_tokens", "model_context_window_exceeded", "pause_turn"],
        "the answer was cut off at its limit",
    ),
    "schema_enforcement_failed": "the provider could not hold the answer to its schema",
}


@dataclass(frozen=True)
class LLMAnswer:
    """What an LLM said.

    Attributes:
        text: The answer.
        input_tokens: As the provider counted them, or None.
        output_tokens: Likewise.
        problem: Why the text is unusable (cut off, refused), or None.

    Examples:
        >>> from heldout import LLMAnswer
        >>> LLMAnswer('{"features": [', output_tokens=4, problem="it was cut off")
        LLMAnswer(text='{"features": [', input_tokens=None, output_tokens=4, problem='it was cut off')
    """

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    problem: str | None = None


class LLM(Protocol):
    """What discovery needs of an LLM. `model` names it in ``prices`` and in the cache.

    Examples:
        Pass an object like this as ``llm=``; a real one would call your provider.

        >>> from heldout import LLMAnswer
        >>> class Canned:
        ...     model = "canned"
        ...     def complete(self, system, prompt, schema, max_tokens):
        ...         return LLMAnswer("{}", input_tokens=len(prompt) // 4, output_tokens=1)
        >>> Canned().complete("You design features.", "Here are some runs.", {}, 100).text
        '{}'
    """

    model: str

    def complete(self, system: str, prompt: str, schema: dict[str, Any], max_tokens: int) -> LLMAnswer:
        """An answer in JSON that follows `schema`. Raise OSError if there is none."""


class RejectedCall(OSError):
    """The provider answered with an error status, so the call cost nothing."""


class _Provider:
    _sdk: ModuleType

    def __init__(self, model: str, connect: Any, own_headers: dict[str, str] | None, **options: Any) -> None:
        """With `own_headers`, a request carries those alone: the SDKs add others from the environment."""
        self.model = model
        if own_headers is not None:
            hooks = {"request": [functools.partial(_replace_headers, own_headers)]}
            options["http_client"] = self._sdk.DefaultHttpxClient(event_hooks=hooks, follow_redirects=False)
        self._client = connect(**options)

    def __repr__(self) -> str:
        return f"{self.model} at {self._client.base_url.host}"

    def complete(self, system: str, prompt: str, schema: dict[str, Any], max_tokens: int) -> LLMAnswer:
        """One call, with the SDK's retries."""
        try:
            answer = self._ask(system, prompt, schema, max_tokens)
        except self._sdk.APIStatusError as error:
            message = f"{self!r} answered {error.status_code}: {self._without_key(str(error))[:300]}"
            if error.status_code in _SETUP_STATUSES:
                raise InputError(
                    f"{message} Check the key, address and model, or pass llm=False to use no LLM."
                ) from None
            raise RejectedCall(message) from None
        except self._sdk.APIError as error:
            raise OSError(f"{self!r} gave no answer: {self._without_key(str(error))[:300]}") from None
        except _MISSHAPEN:
            raise OSError(f"{self!r} sent a reply that is not a chat answer.") from None
        return replace(answer, text=self._without_key(answer.text))

    def _without_key(self, text: str) -> str:
        """Errors and answers are stored, and a server may echo the key in either."""
        key = self._client.api_key
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_KEY else text

    def _ask(self, system: str, prompt: str, schema: dict[str, Any], max_tokens: int) -> LLMAnswer:
        raise NotImplementedError


class _OpenAI(_Provider):
    def __init__(self, model: str, own_server: bool, **options: Any) -> None:
        self._sdk = require("openai", "llm")
        headers = {"Authorization": f"Bearer {options['api_key']}"}
        super().__init__(model, self._sdk.OpenAI, headers if own_server else None, **options)
        # OpenAI's reasoning models refuse max_tokens, the only limit that some other servers know.
        official = self._client.base_url.host.endswith((".openai.com", ".azure.com"))
        self._refused = {"max_tokens"} if official else set()

    def _ask(self, system: str, prompt: str, schema: dict[str, Any], max_tokens: int) -> LLMAnswer:
        options: dict[str, Any] = {
            "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens": max_tokens
        }
        if "response_format" not in self._refused:
            wrapper = {"name": "answer", "strict": True, "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": wrapper}
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        try:
            reply = self._client.chat.completions.create(model=self.model, messages=messages, **options)
        except self._sdk.BadRequestError as error:
            signs = {"max_tokens": "max_completion_tokens", "response_format": "response_format"}
            complaint = f"{error} {error.body}"  # some servers name the option only in the field "param"
            refused = {name for name, sign in signs.items() if name in options and sign in complaint}
            if not refused:
                raise
            self._refused |= refused
            return self._ask(system, prompt, schema, max_tokens)
        tokens_in, tokens_out, total = _counts(
            reply.usage, "prompt_tokens", "completion_tokens", "total_tokens"
        )
        if tokens_in and total:  # some servers bill reasoning, but count it only in the total
            tokens_out = max(tokens_out or 0, total - tokens_in) or None
        if tokens_in and not reply.choices:  # it was billed, so it is finished and must be stored
            return _answer("", [tokens_in, tokens_out], "refusal")
        choice = reply.choices[0]
        text = choice.message.content
        if isinstance(
            text, list
        ):  # Mistral's reasoning models send their thoughts and their answer as chunks
            text = "".join(chunk["text"] for chunk in text if chunk["type"] == "text")
        return _answer(
            text, [tokens_in, tokens_out], "refusal" if choice.message.refusal else choice.finish_reason
        )


class _Anthropic(_Provider):
    def __init__(self, model: str, own_server: bool, **options: Any) -> None:
        self._sdk = require("anthropic", "llm")
        headers = {"X-Api-Key": options["api_key"], "Anthropic-Version": _ANTHROPIC_VERSION}
        super().__init__(model, self._sdk.Anthropic, headers if own_server else None, **options)

    def _ask(self, system: str, prompt: str, schema: dict[str, Any], max_tokens: int) -> LLMAnswer:
        reply = self._client.messages.create(
            model=self.model,
            system=system,
            messages=[{"role": "user", "content": prompt}],
            output_config={"format": {"type": "json_schema", "schema": schema}},
            max_tokens=max_tokens,
        )
        return _answer(
            "".join(block.text for block in reply.content if block.type == "text"),
            _counts(reply.usage, "input_tokens", "output_tokens"),
            reply.stop_reason,
        )


def _replace_headers(own: dict[str, str], request: Any) -> None:
    request.headers.clear()
    plain = {"Host": request.url.netloc.decode(), "Content-Length": str(len(request.content))}
    request.headers.update({**plain, **_JSON_HEADERS, **own})


def _counts(usage: Any, *names: str) -> list[int | None]:
    """Some servers report zero where they did not count."""
    counts = (getattr(usage, name, None) for name in names)
    return [count if isinstance(count, int) and count > 0 else None for count in counts]


def _answer(text: Any, tokens: list[int | None], stop_reason: str) -> LLMAnswer:
    problem = _PROBLEMS.get(stop_reason)
    return LLMAnswer((text or "").encode(errors="replace").decode(), tokens[0], tokens[1], problem)


def auto_llm(
    model: str | None = None,
    timeout: float | None = None,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
) -> LLM | None:
    """The LLM that the environment, or `base_url`, gives access to; None if there is none.

    ``OPENAI_API_KEY`` or ``OPENAI_BASE_URL`` selects OpenAI or a compatible server, and
    ``ANTHROPIC_API_KEY`` selects Anthropic. With both, a model named ``claude...`` goes to Anthropic.

    Args:
        model: A model's name, which ``openai:`` or ``anthropic:`` may precede to choose the protocol.
            Naming a model for which there is no key is an error.
        timeout: Seconds to wait for one answer; ten minutes by default.
        base_url: A server such as ``http://localhost:11434/v1``. It gets no key or header from the environment.
        api_key: The key, in place of the environment's.

    Returns:
        What `onboard` and `cross_validate_discovery` take as ``llm=``. Nothing is sent until then.

    Examples:
        >>> import heldout
        >>> heldout.auto_llm("llama3:8b", base_url="http://localhost:11434/v1")
        llama3:8b at localhost
    """
    if model is not None and model.strip().lower() in _NO_MODEL:
        raise InputError(f"{model!r} is not the name of a model. To use no LLM, pass llm=False.")
    name, provider = model_name(model or ""), _protocol(model or "", base_url, api_key)
    variable = provider.upper()
    own_server = base_url is not None
    if not own_server:
        api_key = api_key or os.environ.get(f"{variable}_API_KEY", "").strip()
        base_url = os.environ.get(f"{variable}_BASE_URL") or None
        if not (api_key or (base_url and provider == "openai")):
            if model is None:
                return None
            raise InputError(f"The model {model!r} needs {variable}_API_KEY, or a base_url to a server.")
    options = {"api_key": api_key or "not-needed", "base_url": base_url, "timeout": timeout or 600.0}
    if provider == "anthropic":
        return _Anthropic(name or DEFAULT_ANTHROPIC_MODEL, own_server, **options)
    return _OpenAI(name or DEFAULT_OPENAI_MODEL, own_server, **options)


def model_name(model: str) -> str:
    """`model` without its protocol."""
    return model.removeprefix("openai:").removeprefix("anthropic:")


def _protocol(model: str, base_url: str | None, api_key: str | None) -> str:
    if model != model_name(model):
        return model.partition(":")[0]
    if base_url:
        return "openai"
    gateway = os.environ.get("OPENAI_BASE_URL")
    if model.startswith("claude"):
        return "openai" if gateway and not (api_key or os.environ.get("ANTHROPIC_API_KEY")) else "anthropic"
    return "openai" if model or api_key or gateway or os.environ.get("OPENAI_API_KEY") else "anthropic"
