"""One reading of the proxy variables, since each HTTP library has its own."""

import os
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from ..schemas import BadInput
from ..schemas.model import address_in
from ..schemas.secrets import with_password_quoted


def proxy_for(url: str) -> str | None:
    """It also rewrites the variables in the one form that every library reads, for those that cannot be told."""
    found = getproxies()
    for scheme in ("http", "https", "all"):
        if proxy := found.get(scheme) or found.get("all"):
            proxy = with_password_quoted(proxy if "://" in proxy else f"http://{proxy}")
            is_http = proxy.startswith(("http://", "https://"))
            os.environ[f"{scheme}_proxy"] = (
                address_in(f"{scheme.upper()}_PROXY", proxy) if is_http else proxy
            )
    address = urlsplit(url)
    proxy = (
        None
        if proxy_bypass(address.netloc.rpartition("@")[2])
        else getproxies().get(address.scheme)
    )
    if proxy and not proxy.startswith(("http://", "https://")):
        raise BadInput(
            f"A {proxy.partition(':')[0]} proxy is not supported. Name an HTTP proxy in "
            f"{address.scheme.upper()}_PROXY, or add {address.hostname} to NO_PROXY."
        )
    return proxy
