"""Tells a provider's own addresses from any other. Only its own are sent its usual key."""

import os
import re
from urllib.parse import urlsplit

import litellm

from ...schemas import BadInput, Model

_AZURE = r".+\.(openai|cognitiveservices|(services|models|inference)\.ai)\.azure\.(com|us|cn)"
_AZURE_REGIONAL = r".+\.api\.cognitive\.microsoft\.com"
# Not all of amazonaws.com or googleapis.com: anyone can rent a name under those.
_AWS_SERVICES = r"(bedrock[a-z-]*|runtime(-fips)?\.sagemaker|sts(-fips)?)"
_AWS = rf"(vpce-[\w-]+\.)?{_AWS_SERVICES}\.[a-z]{{2}}(-[a-z]+)+-\d(\.vpce)?\.amazonaws\.com"

HOSTS = {
    "openai": r"(\w+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "azure": f"{_AZURE}|{_AZURE_REGIONAL}",
    "azure_ai": f"{_AZURE}|{_AZURE_REGIONAL}",
    "bedrock": _AWS,
    "cohere": r"api\.cohere\.(com|ai)",
    "databricks": r".+\.((cloud|gcp)\.databricks\.com|azuredatabricks\.net)",
    "gemini": r"generativelanguage\.googleapis\.com",
    "huggingface": r"router\.huggingface\.co",
    "ollama": r"ollama\.com",
    "openrouter": r"(\w+\.)?openrouter\.ai",
    "sagemaker": _AWS,
    "snowflake": r".+\.snowflakecomputing\.com",
    "vertex_ai": r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com",
    "watsonx": r".+\.ml\.cloud\.ibm\.com",
}
"""For the providers whose address LiteLLM does not report, or that have many."""
OTHER_VARIABLES = {
    "azure": "AZURE_OPENAI_ENDPOINT",
    "bedrock": "AWS_BEDROCK_RUNTIME_ENDPOINT",
    "huggingface": "HF_API_BASE",
    "watsonx": "WATSONX_URL",
}
"""That hold a provider's address, beside PROVIDER_BASE_URL and PROVIDER_API_BASE."""

# LiteLLM takes these from a call's parameters, and then sends the call somewhere else.
REROUTING_PARAMS = (
    "azure",
    "client",
    "context_window_fallback_dict",
    "custom_llm_provider",
    "deployment_id",
    "litellm_credential_name",
    "model_list",
    "silent_model",
    "use_litellm_proxy",
)
ADDRESS_PARAM = re.compile(r"(^|_)(endpoint|url|base|host)$")
PART_OF_A_HOST_PARAM = re.compile(r"(region|region_name|location|account_id|data_residency)$")


def company_of(provider: str) -> str:
    """Return the provider whose key a LiteLLM route uses: `cohere` for `cohere_chat`."""
    if provider in ("custom_openai", "aiohttp_openai"):
        return "openai"
    return re.sub(r"_(chat|text|beta)$", "", provider.removeprefix("text-completion-"))


def address_variable(provider: str) -> str:
    return f"{company_of(provider).upper()}_API_BASE"


def goes_to_provider(model: Model, provider: str, name: str) -> bool:
    """Return whether an entry's calls go to its provider, or to the address in the provider's variable."""
    # Some routes take an address in place of the model's name, as in huggingface/https://…
    if "://" in name and not is_providers(name, model, provider):
        return False
    return model.base_url is None or is_providers(model.base_url, model, provider)


def is_providers(address: str, model: Model, provider: str) -> bool:
    """Return whether an address is the provider's own, or the one in its variable."""
    company = company_of(provider)
    variables = [
        address_variable(provider),
        f"{company.upper()}_BASE_URL",
        OTHER_VARIABLES.get(company, ""),
    ]
    usual = _usual_address(model, provider)
    for known in [usual, *map(os.environ.get, variables)]:
        if known and _root(known) == _root(address):
            return True

    url = urlsplit(address)
    if url.scheme != "https" or not re.fullmatch(r"[\w.-]+(:443)?", url.netloc):
        return False
    # An address from a variable may be a gateway's, whose other paths belong to other customers.
    if usual and usual not in os.environ.values() and urlsplit(usual).hostname == url.hostname:
        return True
    return company in HOSTS and re.fullmatch(HOSTS[company], url.hostname or "") is not None


def check_params(model: Model, provider: str) -> None:
    """Refuse the params that would send a call, and so its key, to an address that was not checked."""
    for name, value in model.params.items():
        if value is None:
            continue
        is_other_address = ADDRESS_PARAM.search(name) and not is_providers(
            str(value), model, provider
        )
        is_odd_host = PART_OF_A_HOST_PARAM.search(name) and re.search(r"[/?#@:\\]", str(value))
        if name in REROUTING_PARAMS or is_other_address or is_odd_host:
            raise BadInput(
                f"{model.name}: '{name}' in its params would change where the calls and the key go. "
                "Remove it. Name the provider in `model`, the address in api_base and its key in api_key_env."
            )


def _usual_address(model: Model, provider: str) -> str | None:
    """Return the address that LiteLLM would use with no api_base, where it reports one."""
    try:
        _, usual_provider, _, address = litellm.get_llm_provider(model.model)
    except Exception:  # some routes cannot be resolved without an address
        return None
    return address if usual_provider == provider else None


def _root(address: str) -> tuple[str, str, str]:
    """Return what two spellings of an address share: the libraries add the rest of the path themselves."""
    url = urlsplit(address.strip())
    path = re.sub(r"(/v1)?(/chat/completions|/messages)?$", "", url.path.rstrip("/"))
    return url.scheme, url.netloc.rpartition("@")[2].lower(), path
