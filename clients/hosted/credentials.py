"""Chooses the key and the headers that a hosted model is sent.

LiteLLM and the SDKs fall back on whatever key they find in the environment, wherever the call goes. So
they are always handed a key, if only a dummy, unless the call goes to a provider that finds its own.
"""

import os
from dataclasses import dataclass, field

import litellm

from ...schemas import BadInput, Model, NotReady
from .addresses import address_variable, check_params, company_of, goes_to_provider

NO_KEY = "EMPTY"  # the SDKs insist on a key even for a server that wants none

# These find credentials by themselves, in a role, a login or a profile, so only a call can tell if they have any.
AMBIENT = (
    "bedrock",
    "sagemaker",
    "vertex_ai",
    "azure_ai",
    "databricks",
    "watsonx",
    "github_copilot",
    "chatgpt",
    "oci",
)
OPENAI_LIKE = {"openai", "openrouter", *litellm.openai_compatible_providers} - set(AMBIENT)
"""LiteLLM gives most of these OpenAI's key when their own is not set."""
USUAL_KEYS = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
    "ai21": ("AI21_API_KEY",),
    "cometapi": ("COMETAPI_KEY",),
    "inception": ("INCEPTION_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xinference": ("XINFERENCE_API_KEY",),
}
"""For the providers whose key LiteLLM does not report."""
OTHER_LOGINS = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN",),
    "azure": ("AZURE_AD_TOKEN", "AZURE_OPENAI_AD_TOKEN", "AZURE_CLIENT_ID", "AZURE_CREDENTIAL"),
}
# LiteLLM sends these providers' own login, whichever key it is handed: always, or where a variable is set.
ALWAYS_SIGN_IN = (
    "vertex_ai",
    "sagemaker",
    "watsonx",
    "github_copilot",
    "chatgpt",
    "oci",
    "sap",
    "gigachat",
    "gdc",
)
SIGN_IN_WITH = {
    "azure": "AZURE_PASSWORD",
    "azure_ai": "AZURE_PASSWORD",
    "databricks": "DATABRICKS_CLIENT_SECRET",
}


@dataclass(frozen=True)
class Credentials:
    key: str | None = field(repr=False)
    """None leaves the search for credentials to LiteLLM."""
    headers: dict[str, str] = field(repr=False)


def credentials_for(
    model: Model, provider: str, name: str, found_by_litellm: str | None
) -> Credentials:
    """Return what an entry may be sent. Raises BadInput where a login cannot be kept from another address."""
    check_params(model, provider)
    is_to_provider = goes_to_provider(model, provider, name)
    if not is_to_provider:
        _refuse_own_login(model, provider)

    if model.api_key_env:
        key = _variable(model, model.api_key_env)
    elif is_to_provider:
        key = _usual_key(model, provider, found_by_litellm)
    else:
        key = NO_KEY

    headers = {header: _variable(model, variable) for header, variable in model.headers_env.items()}
    named = {header.lower() for header in headers}
    for header in _stray_headers(model, provider, is_to_provider):
        if header.lower() not in named:
            headers[header] = _in_place_of(header, key or NO_KEY)
    return Credentials(key=key, headers=headers)


def _usual_key(model: Model, provider: str, found_by_litellm: str | None) -> str | None:
    company = company_of(provider)
    variables = USUAL_KEYS.get(company, ())
    for variable in variables:
        if os.environ.get(variable):
            return _variable(model, variable)
    if found_by_litellm:
        return found_by_litellm
    if provider.startswith(AMBIENT) or any(map(os.environ.get, OTHER_LOGINS.get(company, ()))):
        return None

    is_like_openai = provider in OPENAI_LIKE or company in OPENAI_LIKE
    if model.base_url and (is_like_openai or (variables and model.headers_env)):
        return NO_KEY
    missing = variables or litellm.validate_environment(model.model)["missing_keys"]
    keys = [variable for variable in missing if variable.endswith(("_KEY", "_TOKEN"))]
    if keys or is_like_openai:
        usual = keys[0] if keys else f"the usual variable of {provider}"
        raise NotReady(
            f"{model.name}: no API key. Set {usual}, or name another variable in api_key_env."
        )
    return None


def _refuse_own_login(model: Model, provider: str) -> None:
    company = company_of(provider)
    if provider.startswith(ALWAYS_SIGN_IN) or os.environ.get(SIGN_IN_WITH.get(company, "")):
        raise BadInput(
            f"{model.name}: its address is not the provider's own, and LiteLLM would send it your {company} login, "
            f"even with api_key_env. If the address may have that login, put it in {address_variable(provider)}."
        )


def _stray_headers(model: Model, provider: str, is_to_provider: bool) -> list[str]:
    """Return the names of the headers that an SDK would add from its variable, though they are for another address."""
    company = company_of(provider)
    if is_to_provider and company in ("openai", "azure", "anthropic"):
        return []
    if company == "anthropic" and model.mode == "batch":  # a live call does not use its SDK
        lines = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "")
    elif provider in OPENAI_LIKE or company in ("openai", "azure", "azure_ai"):
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "")
    else:
        return []
    return [line.partition(":")[0].strip() for line in lines.split("\n") if ":" in line]


def _in_place_of(header: str, key: str) -> str:
    """Return a value that overrides a stray header, since not every library can be told to leave one out."""
    if header.lower() == "authorization":
        return f"Bearer {key}"
    if header.lower() in ("x-api-key", "api-key"):
        return key
    return ""


def _variable(model: Model, name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        raise NotReady(
            f"{model.name}: the variable {name} is not set. Export it, or put it in a .env file."
        )
    if not (value.isascii() and value.isprintable()):
        raise BadInput(
            f"{model.name}: {name} holds a character that a header cannot carry. Copy its value again."
        )
    return value
