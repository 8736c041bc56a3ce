"""Tries what Headroom does to the cache and the history on the real provider, in one short conversation.

The requests are made by the proxy's own code, but get no second try, so that each refusal shows.
"""

import copy
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.our_tool import Tool
from headroom.ccr.rounds import Next, Rounds
from headroom.ccr.warm import policy
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.launch import live_script as script
from headroom.launch.live_api import Api, RefusedError, UnavailableError
from headroom.providers import ANTHROPIC
from headroom.usage import Usage

_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_SCOPE_BETA = "prompt-caching-scope-2026-01-05"
_LATE_TOOLS_BETA = "mid-conversation-tool-changes-2026-07-01"
_LONG_PAUSE_S = 3600
_REMEDIES = {
    "Prefix": "Where the deferred tool is refused, Headroom does without it for a day.",
    "Late tool": "Where the offer is refused, Headroom does without it for a day, and saves less.",
    "Reasoning": "Retrievals may fail with this model. With HEADROOM_PROFILE=lossless, nothing needs one.",
    "Refresh": "Headroom stops refreshing after such a fault. HEADROOM_KEEP_WARM_MINUTES=0 stops it from trying.",
    "Fold": "Headroom sends a refused request again without its fold. HEADROOM_FOLDS=0 stops it from trying.",
}


class Finding(NamedTuple):
    part: str
    worked: bool | None  # None if the conversation could not show it
    text: str


class _FailedError(Exception):
    pass


class _UnprovenError(Exception):
    pass


@dataclass
class _Exchange:
    conversation: Conversation
    rounds: Rounds

    @property
    def first_usage(self) -> Usage:
        return self.rounds.past[0].usage

    @property
    def last_usage(self) -> Usage:
        return self.rounds.past[-1].usage

    @property
    def retrieved(self) -> bool:
        return any(answer.hash for answer in self.rounds.answers)


class Trial:
    def __init__(self, api: Api, home: Path) -> None:
        self._api = api
        self._engine = Engine(HeadroomConfig(folds=False), home)  # until it is the fold's turn
        self._home = home
        self._history = script.earlier_work()
        self._late = True  # whether our tool is deferred and offered, and not simply declared
        self._shares = True  # whether the prompt is marked as one for all users
        self._exchanges: list[_Exchange] = []  # those in the history
        self._latest: _Exchange | None = None  # also if it was refused

    def findings(self) -> Iterator[Finding]:
        """Raises UnavailableError."""
        yield self._try("Prefix", self._shared_prefix)
        late_tool = self._try("Late tool", self._late_tool)
        yield late_tool
        if late_tool.worked is False or not self._exchanges:
            self._begin_again_with_a_plain_tool()
        yield self._try("Reasoning", self._reasoning)
        yield self._try("Refresh", self._refresh)
        yield self._try("Fold", self._fold)

    def _try(self, part: str, check: Callable[[], str]) -> Finding:
        history = list(self._history)
        exchanges = list(self._exchanges)
        try:
            return Finding(part, True, check())
        except (_FailedError, RefusedError) as failure:
            finding = Finding(part, False, f"{failure}\n{_REMEDIES[part]}")
        except _UnprovenError as doubt:
            finding = Finding(part, None, str(doubt))
        self._history = history
        self._exchanges = exchanges
        return finding

    def _shared_prefix(self) -> str:
        self._say(script.OPENING)
        plain = self._without_headroom()
        cached = plain.cache_read + plain.cache_write
        ours = self._send()
        if not cached or ours.conversation.tool is not Tool.DEFERRED:
            raise _UnprovenError("nothing was cached without Headroom, or its tool was not deferred")
        _require_read(ours.first_usage, cached, "with the deferred tool")
        note = "" if self._shares else ", though the provider takes no `scope: global` with this key"
        return f"with Headroom's tool deferred, {ours.first_usage.cache_read:,} tokens were still in the cache{note}"

    def _without_headroom(self) -> Usage:
        try:
            return self._api.post(self._request(), self._betas())[1]
        except RefusedError as refusal:
            if not self._shares:
                raise UnavailableError(f"even without Headroom, {refusal}") from None
        self._shares = False
        return self._without_headroom()

    def _late_tool(self) -> str:
        try:
            self._run_jobs()
        except RefusedError:
            if not (self._latest and self._latest.rounds.past):
                raise
            raise _UnprovenError("the model called it, but the hidden round was refused") from None
        asked, offered = self._exchanges[-2:]
        _require_read(offered.first_usage, asked.last_usage.prompt, "once the tool was offered")
        return "the model called it, and offering it cost no cache"

    def _run_jobs(self) -> None:
        self._say(script.RUN_JOBS)
        calls = [part for part in self._send().rounds.past[-1].shown if part.kind == "call"]
        if not calls:
            raise _UnprovenError("the model did not run the jobs that it was asked to")
        results = [ANTHROPIC.result(call, script.JOB_LOG, is_error=False) for call in calls]
        self._history.append({"role": "user", "content": results})
        answer = self._send()
        if not answer.retrieved or any(part.kind == "call" for part in answer.rounds.past[-1].shown):
            raise _UnprovenError("the model did not retrieve from the log and then stop, as it was asked to")

    def _begin_again_with_a_plain_tool(self) -> None:
        self._late = False
        self._shares = False
        self._history = script.earlier_work()
        self._exchanges = []

    def _reasoning(self) -> str:
        if not (self._exchanges and self._exchanges[-1].retrieved):
            self._run_jobs()
        hidden = self._exchanges[-1]
        self._say(script.GO_ON)
        _require_read(self._send().first_usage, hidden.last_usage.prompt, "after the hidden round")
        if not any(part.signed for each in hidden.rounds.past for part in each.parts):
            raise _UnprovenError("the hidden round was taken, but the model did no reasoning in it")
        return "reasoning from a hidden round was taken back in the next request"

    def _last_exchange(self) -> _Exchange:
        if not self._exchanges:
            self._say(script.OPENING)
            self._send()
        return self._exchanges[-1]

    def _refresh(self) -> str:
        last = self._last_exchange()
        _, usage = self._api.post(policy.refresh_of(last.conversation.request), self._betas())
        if fault := policy.fault_in(usage, last.last_usage.prompt):
            raise _FailedError(fault)
        return f"it read {usage.cache_read:,} tokens from the cache, and the model wrote nothing"

    def _fold(self) -> str:
        self._last_exchange()
        self._engine = Engine(HeadroomConfig(), self._home)
        self._say(script.RECALL)
        exchange = self._send(time.time() + _LONG_PAUSE_S)
        fold = exchange.conversation.new_fold
        if fold is None:
            raise _UnprovenError("Headroom found too little to fold")
        said = "".join(part.text for each in exchange.rounds.past for part in each.parts)
        if not exchange.retrieved or script.PASSWORD not in said:
            raise _UnprovenError("the fold was taken, but the model did not fetch what it was asked for")
        return f"{fold.results} results were folded, and the model fetched one back"

    def _say(self, text: str) -> None:
        self._history.append({"role": "user", "content": [{"type": "text", "text": text}]})

    def _betas(self) -> str:
        wanted = {_BINDING_BETA: True, _SCOPE_BETA: self._shares, _LATE_TOOLS_BETA: self._late}
        return ",".join(beta for beta, is_wanted in wanted.items() if is_wanted)

    def _request(self) -> Json:
        mark = {"type": "ephemeral"}
        messages = copy.deepcopy(self._history)
        messages[-1]["content"][-1]["cache_control"] = dict(mark)
        if self._shares:
            mark["scope"] = "global"
        return {
            "model": self._api.model,
            "max_tokens": 2_000,
            # Else the provider may drop reasoning that no longer fits its history, and say nothing.
            "thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}},
            "tools": list(script.TOOLS),
            "system": [{"type": "text", "text": script.RULES, "cache_control": mark}],
            "messages": messages,
        }

    def _send(self, now: float | None = None) -> _Exchange:
        caller = Caller(host=self._api.host, betas=self._betas(), kind="main")
        conversation = Conversation(self._engine, caller, ANTHROPIC, self._request(), now=now)
        if conversation.alone:
            raise _UnprovenError(f"Headroom left the conversation alone, since {conversation.alone}")
        conversation.rewrite()
        rounds = conversation.start_rounds()
        self._latest = _Exchange(conversation, rounds)
        while True:
            reply, _ = self._api.post(conversation.request, caller.betas)
            rounds.splice.feed_whole(reply)
            rounds.splice.end_round()
            if conversation.settle(rounds) is not Next.REPLAY:
                break
        self._history.append({"role": "assistant", "content": rounds.splice.whole()["content"]})
        self._exchanges.append(self._latest)
        return self._latest


def _require_read(usage: Usage, cached: int, when: str) -> None:
    if usage.cache_read < policy.NEARLY_ALL * cached:
        raise _FailedError(f"{when}, only {usage.cache_read:,} of {cached:,} tokens were read from the cache")
