"""Anthropic's API as `headroom doctor --live` reaches it: with the user's key, through their network, within a sum."""

import contextlib
import math
import os
import time
from urllib.parse import SplitResult, unquote, urlsplit

import urllib3

from headroom import jsontext
from headroom.cache import running
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.launch import trust
from headroom.launch.company import Company
from headroom.launch.live_script import USUAL_USAGE
from headroom.providers import anthropic_replies, prices
from headroom.providers.fields import UNREADABLE, field_of
from headroom.providers.hosts import is_loopback
from headroom.urls import address_of, port_of
from headroom.usage import Usage

_PATIENCE_S = 180
_QUOTED_CHARS = 300
_MOST_TIMES_USUAL = 3


class RefusedError(Exception):
    """A 400: the provider does not take the request as it is."""


class UnavailableError(Exception):
    """Any other failure, after which nothing more is sent."""


class Api:
    def __init__(self, config: HeadroomConfig, model: str) -> None:
        """Sends nothing. Raises UnavailableError, ConfigError or OSError."""
        self._key = os.environ.get("ANTHROPIC_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable() and self._key) or "sk-ant-oat" in self._key:
            raise UnavailableError("ANTHROPIC_API_KEY must hold an API key. A login's token is never used.")
        # A key for a gateway must not go anywhere else.
        url = _parsed(os.environ.get("ANTHROPIC_BASE_URL") or config.anthropic_url)
        self.host = url.hostname or ""
        self.model = model
        self.spent = 0.0  # dollars
        priced = prices.of_model(model, self.host, time.time())
        if priced is None:
            raise UnavailableError(f"the price of {model} is not known, so the cost cannot be stated.")
        self._rates = priced.rates
        self._usual_dollars = self._rates.of(USUAL_USAGE)
        self._most_dollars = _MOST_TIMES_USUAL * self._usual_dollars
        self._url = address_of(url) + url.path.rstrip("/").removesuffix("/v1") + "/v1/messages"
        self._pool = _pool_for(url)

    @property
    def offer(self) -> str:
        return (
            f"This sends one made-up conversation to {self.model} at {self.host}, with your ANTHROPIC_API_KEY.\n"
            f"It costs about {math.ceil(100 * self._usual_dollars)} cents, "
            f"and is broken off if it reaches {math.ceil(100 * self._most_dollars)}."
        )

    def post(self, request: Json, betas: str) -> tuple[Json, Usage]:
        if self.spent >= self._most_dollars:
            raise UnavailableError("the check has reached its limit of cost")
        headers = {
            "x-api-key": self._key,
            "anthropic-version": "2023-06-01",
            "anthropic-beta": betas,
            "content-type": "application/json",
        }
        try:
            response = self._pool.request(
                "POST", self._url, body=jsontext.encode(request), headers=headers, retries=False, timeout=_PATIENCE_S
            )
        except urllib3.exceptions.HTTPError as error:
            raise UnavailableError(f"the provider could not be reached: {error}") from None
        if response.status != 200:
            error_class = RefusedError if response.status == 400 else UnavailableError
            raise error_class(f"the provider answered {response.status}: {self._complaint(response.data)}")
        try:
            reply = jsontext.loads(response.data)
            usage = anthropic_replies.usage_of(reply["usage"])
        except UNREADABLE:
            raise UnavailableError("the answer is not one of Anthropic's Messages API") from None
        self.spent += self._rates.of(usage)
        return reply, usage

    def _complaint(self, body: bytes) -> str:
        try:
            message = str(field_of(field_of(jsontext.loads(body), "error"), "message"))
        except ValueError:
            message = body.decode(errors="replace")
        return message.replace(self._key, "[your key]")[:_QUOTED_CHARS]


def _parsed(base_url: str) -> SplitResult:
    with contextlib.suppress(ValueError):
        url = urlsplit(base_url.strip())
        if url.scheme in ("http", "https") and url.hostname and port_of(url):
            return url
    raise UnavailableError("ANTHROPIC_BASE_URL is not an http or https URL.")


def _pool_for(url: SplitResult) -> urllib3.PoolManager:
    roots = str(trust.upstream_bundle(os.environ))
    proxy = Company(os.environ).proxy_for(url.scheme, url.hostname or "", port_of(url))
    next_hop = proxy or url
    if is_loopback(next_hop.hostname or "") and running.on_port(port_of(next_hop)):
        raise UnavailableError("HTTPS_PROXY or ANTHROPIC_BASE_URL names a running Headroom. Unset it for this command.")
    if proxy is None:
        return urllib3.PoolManager(ca_certs=roots)
    if proxy.scheme not in ("http", "https"):
        raise UnavailableError(f"the live check needs an HTTP proxy or none, and yours is {proxy.scheme}")
    login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}" if proxy.username else None
    headers = urllib3.make_headers(proxy_basic_auth=login)
    return urllib3.ProxyManager(address_of(proxy), proxy_headers=headers, ca_certs=roots)
