"""Where a request goes next."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from ..api.providers import PROVIDERS, check_url
from ..errors import InputError
from ..text.language import tr

DEEPSEEK = PROVIDERS["deepseek"].base_url
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Upstream:
    """The server behind the proxy. A client's path is added to its address, and can never replace it."""

    def __init__(self, url: str) -> None:
        self._parts = urlsplit(check_url(url, "--upstream"))
        self.origin = f"{self._parts.scheme}://{self._parts.netloc}".lower()
        self._base = self._parts.path.rstrip("/")
        self.local_port = self._parts.port if self._parts.hostname in LOOPBACK else None

    def __str__(self) -> str:
        """Without the query, where some gateways take a token."""
        return self.origin + self._base

    def url(self, path: str, query: str = "", *, anthropic: bool = False) -> str:
        """The address for a client's `path`. `anthropic` says that the client speaks Anthropic's format."""
        base = self._base
        if self.origin == DEEPSEEK:
            # DeepSeek serves that format under /anthropic, which the client's base URL no longer ends in.
            base = "/anthropic" if anthropic else base.removesuffix("/anthropic")
        if base.endswith("/v1"):
            path = path.removeprefix("/anthropic") if path.startswith("/anthropic/v1/") else path
        for ending in ("/anthropic", "/v1"):
            if base.endswith(ending) and path.startswith(f"{ending}/"):
                path = path.removeprefix(ending)
        query = "&".join(filter(None, (self._parts.query, query)))
        return f"{self.origin}{base}{path}?{query}" if query else f"{self.origin}{base}{path}"

    def network_proxy(self) -> str | None:
        """The proxy that the system sets for this address, as HTTPS_PROXY does."""
        if self._parts.hostname in LOOPBACK or proxy_bypass(self._parts.netloc):
            return None
        proxies = getproxies()
        proxy = proxies.get(self._parts.scheme) or proxies.get("all")
        if proxy and proxy.lower().startswith("socks"):
            raise InputError(
                "bad-proxy",
                tr("The upstream cannot be reached through a SOCKS proxy."),
                tr(
                    "Set HTTPS_PROXY to an http:// proxy, or add {host} to NO_PROXY.",
                    host=self._parts.hostname,
                ),
            )
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy
