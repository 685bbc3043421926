"""A model entry of the sweep file, and which parts of it are secret."""

import os
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from .errors import BadInput
from .http import Http
from .secrets import (
    BLANK,
    LONG,
    SECRET_NAME,
    SECRET_VARIABLE,
    Secrets,
    in_address,
    in_environment,
    with_password_quoted,
)
from .settings import Settings

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict")
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_WHOLE_NUMBER = TypeAdapter(int)

NOT_PARAMS = {
    "api_key": "name its variable in api_key_env",
    "extra_headers": "use headers_env",
    "headers": "use headers_env",
    "api_base": "set it beside params",
    "base_url": "set api_base beside params",
    "api_version": "set it beside params",
    "model": "set it beside params",
    "timeout": "set it beside params",
    "messages": "the benchmark writes them",
    "n": "use the benchmark's repeats",
    "stream": "replies are stored whole",
    "drop_params": "a refused parameter is an error, never dropped",
    "num_retries": "use patience",
    "max_retries": "use patience",
    "fallbacks": "another model's reply would be counted as this one's",
    "mock_response": "only real replies are stored",
}


def _address(url: str) -> str:
    if not re.match(r"https?://[^/]", url):
        raise ValueError("must start with http:// or https://")
    try:
        _ = urlsplit(url := with_password_quoted(url)).port
    except ValueError:  # whose words would quote the address
        raise ValueError("is not a valid address. Check its host and its port.") from None
    return url


def address_in(variable: str, url: str) -> str:
    try:
        return _address(url)
    except ValueError as error:
        raise BadInput(f"The variable {variable} {error}") from None


class Price(Settings):
    """US dollars per million tokens."""

    input: NonNegativeFloat
    """For the prompt."""
    output: NonNegativeFloat
    """For the reply, reasoning included."""
    cached_input: NonNegativeFloat | None = None
    """For prompt tokens that the provider had cached. Default: the input price."""


class Model(Settings):
    """A participant: a model under test, or one in another role."""

    model: str = Field(min_length=1)
    """Any LiteLLM model string, `transformers/<hub id or folder>`, `python/<file or module>:<function>`, or an
    address."""
    name: str = ""
    """The label in tables. Default: the model string."""
    version: str | None = None
    """Part of a call's key, so that what has changed under the same name is asked afresh."""
    python: str | None = Field(default=None, min_length=1)
    """For a function: the interpreter that runs it, as a path or a name on PATH. It need not have
    unswayed installed. Default: the one that runs unswayed."""
    http: Http | None = None
    """For an application at an address: how to ask it, and where its reply is."""
    api_base: str | None = Field(default=None, repr=False)
    """The address of Azure, a gateway or your own server."""
    api_version: str | None = None
    """For Azure."""
    api_key_env: VariableName | None = None
    """The name of the variable that holds the key. Default: the provider's usual one, which goes only to that
    provider, or to the address in its own variable. Any other `api_base` is then sent no key."""
    headers_env: dict[str, VariableName] = Field(default_factory=dict)
    """Each header's name, and the name of the variable that holds its value."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed to the model. Temperature is 0 where accepted; null leaves a parameter out."""
    system: str | None = None
    """Its system prompt; or name a file in `system_file`. At the top level of the sweep file, either key applies to
    every model that has none of its own."""
    base: str | None = None
    """The name of the entry that this one tries to improve on; the two are compared as cure and base."""
    mode: Literal["live", "bulk", "batch"] = "live"
    """How calls are sent. `bulk` is for fast servers, and `batch` is half price."""
    concurrency: PositiveInt = 32
    """The ceiling on calls in flight."""
    rpm: PositiveFloat | None = None
    """The most requests a minute."""
    tpm: PositiveFloat | None = None
    """The most tokens a minute."""
    account: str | None = None
    """Entries that name the same one share one rpm and one tpm, the lowest that any of them gives."""
    prompt_cache: bool = True
    """Whether long system prompts and ladders are marked for the provider's cache, where it needs that."""
    timeout: PositiveFloat = 600
    """Seconds to wait for the whole of one reply."""
    patience: PositiveFloat = 60
    """Seconds of nothing but failures after which a call, or the whole model, is left for the next resume."""
    price: Price | None = None
    """For costs and budgets. Default: LiteLLM's table."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        given = {"model": given} if isinstance(given, str) else given
        if isinstance(given, dict) and not given.get("name") and "model" in given:
            return {**given, "name": given["model"]}
        return given

    @field_validator("params", mode="before")
    @classmethod
    def _read_quoted_numbers(cls, params: Any) -> Any:
        """Read `max_tokens: "1024"` as the number, which is then also what the call's key holds."""
        if not isinstance(params, dict):
            return params
        read = dict(params)
        for name in ("max_tokens", "max_completion_tokens"):
            if isinstance(params.get(name), str | float):
                with suppress(ValidationError):  # refused below, by name
                    read[name] = _WHOLE_NUMBER.validate_python(params[name])
        return read

    @field_validator("params")
    @classmethod
    def _only_what_the_model_reads(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name, value in params.items():
            if name in NOT_PARAMS:
                raise ValueError(f"'{name}' does not belong here: {NOT_PARAMS[name]}.")
            if re.search(r"secret|password|credentials|(access|session|ad)_(key|token)", name):
                raise ValueError(
                    f"'{name}' would be stored in the lake. Set it in the environment instead."
                )
            if name in ("max_tokens", "max_completion_tokens") and not (
                type(value) is int and value > 0
            ):
                raise ValueError(f"{name} must be a whole number above 0.")
        return params

    @field_validator("api_base")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        return url if url is None else _address(url)

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.model.startswith(("http://", "https://")) != bool(self.http):
            raise ValueError(
                "an application needs both an address as its `model` and an `http` block. For a server in OpenAI's "
                "format, use `model: openai/<name>` with `api_base`."
            )
        if self.http:
            self.http.check(self.model)
        if self.python is not None and not self.is_function:
            raise ValueError(
                "`python` is only for a function, such as python/app.py:answer. Remove it."
            )
        unused = [name for name in ("params", "api_base", "api_version") if getattr(self, name)]
        if self.is_application and (unused or self.mode != "live"):
            raise ValueError(f"an application is sent no {[*unused, 'mode'][0]}. Remove it.")
        if self.is_application and self.price and (self.price.input or self.price.output):
            raise ValueError(
                "an application's tokens cannot be seen, so its price can only be 0, for leaving it out."
            )
        return self

    @property
    def is_application(self) -> bool:
        return bool(self.http) or self.is_function

    @property
    def is_function(self) -> bool:
        return self.model.startswith("python/")

    @property
    def max_tokens(self) -> int | None:
        """The largest limit that is sent, since it is the provider that chooses among them."""
        body = self.params.get("extra_body")
        limits = [
            part.get(name)
            for part in (self.params, body)
            if isinstance(part, dict)
            for name in LIMITS
        ]
        return max(
            (limit for limit in limits if isinstance(limit, int) and limit > 0), default=None
        )

    @property
    def base_url(self) -> str | None:
        """Where calls go: api_base, else the provider's own variable, as LiteLLM would choose. May hold a secret."""
        bare = "anthropic" if self.model.startswith("claude") else "openai"
        provider = (self.model.partition("/")[0] if "/" in self.model else bare).upper()
        variable = next(
            (
                name
                for name in (f"{provider}_BASE_URL", f"{provider}_API_BASE")
                if os.environ.get(name)
            ),
            "",
        )
        return self.api_base or (address_in(variable, os.environ[variable]) if variable else None)

    @property
    def endpoint(self) -> str | None:
        """`api_base` without credentials: safe to store, and the same after a key is rotated.

        It reads no variable: a run puts `base_url` in `api_base` when it is opened, and keeps it.
        """
        if not self.api_base:
            return None
        url = urlsplit(self.api_base)
        query = urlencode(
            [pair for pair in parse_qsl(url.query) if not SECRET_NAME.search(pair[0])]
        )
        # This is part of a call's key, so what is blanked here can never change.
        values = [
            os.environ.get(name, "")
            for name in (*self.variables, *filter(SECRET_VARIABLE.search, os.environ))
        ]
        values += [
            url.password or url.username or "",
            *(v for k, v in parse_qsl(url.query) if SECRET_NAME.search(k)),
        ]
        hidden = {word for value in values for word in value.split() if len(word) >= LONG}
        path = "/".join(
            BLANK if part in hidden else part for part in url.path.rstrip("/").split("/")
        )
        return url._replace(netloc=url.netloc.rpartition("@")[2], path=path, query=query).geturl()

    @property
    def variables(self) -> list[str]:
        """Those that it names. Each holds a secret."""
        placed = (
            sorted(name[4:] for name in self.http.names(self.model) if name.startswith("env."))
            if self.http
            else []
        )
        return [name for name in (self.api_key_env, *self.headers_env.values(), *placed) if name]

    def secrets(self) -> Secrets:
        """All that this entry could send to a provider or a proxy, and so have echoed."""
        own = [os.environ.get(name, "") for name in self.variables]
        return Secrets([*own, *in_environment(), *in_address(self.base_url or "")])
