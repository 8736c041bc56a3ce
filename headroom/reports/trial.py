"""Takes past requests through Headroom with one profile, and writes the records that the proxy would have written."""

from dataclasses import dataclass, field

import msgspec
from cachetools import LRUCache

from headroom import jsontext, providers
from headroom.cache.journal import Record
from headroom.cache.tables import MemoryTable
from headroom.ccr import measure
from headroom.ccr.comparison import Archive
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Engine
from headroom.ccr.reading import LeaveAlone
from headroom.ccr.rounds import Rounds
from headroom.ccr.tool_injection import TOOL_NAME
from headroom.ccr.warm import warmth
from headroom.ccr.warm.policy import Keeper, Pause
from headroom.config import HeadroomConfig
from headroom.jsontext import Json
from headroom.keys import digest
from headroom.providers.base import Part, Step, Wire, read_steps
from headroom.reports import dressing
from headroom.reports.baseline import Billed
from headroom.reports.past import PastRequest
from headroom.reports.provider import CALL_TOKENS, Provider
from headroom.reports.quotes import Quotes
from headroom.usage import Usage

_THREADS = 32  # that are followed at once


@dataclass
class _Thread:
    provider: Provider
    quotes: Quotes = field(default_factory=Quotes)


class Trial:
    def __init__(self, config: HeadroomConfig, since: float) -> None:
        """Requests before `since` shape what follows them, and get no record."""
        self.records: list[Record] = []
        self._since = since
        ledger = MemoryTable()
        originals = MemoryTable()
        self.archive = Archive(config, ledger=ledger, originals=originals)
        self._engine = Engine(config, ledger=ledger, originals=originals, learning=MemoryTable())
        self._keeper = Keeper(self._engine.learning, config)
        self._meter = measure.Meter()
        self._threads: LRUCache[str, _Thread] = LRUCache(_THREADS)
        self._pauses: dict[str, tuple[Pause, Json]] = {}  # by agent, with the request to repeat

    def send(self, billed: Billed) -> None:
        request = billed.request
        origin = request.origin
        agent = _agent_of(request)
        pause = self._wait(agent, request.time)
        record = Record(
            time=request.time,
            client=origin.client,
            host=origin.host,
            model=request.model,
            session=origin.session,
            kind=origin.kind,
            project=origin.project,
            status=200,
        )
        body = dressing.body_of(billed)
        try:
            conversation = Conversation(self._engine, dressing.caller_of(billed), origin.wire, body, now=request.time)
            if not conversation.alone:
                conversation.rewrite()
        except LeaveAlone as reason:
            record.rounds = [request.usage]
            record.left_alone = True
            record.reason = str(reason)
            self._book(record)
            return
        back = pause is not None and pause.token == conversation.follows
        kept_warm = pause is not None and back and pause.refreshes > 0 and request.time <= pause.warm_until
        sent = len(origin.wire.items(body))
        rounds = self._exchange(billed, conversation, kept_warm)

        record.left_alone = bool(conversation.alone)
        record.reason = conversation.alone
        record.rounds = [each.usage for each in rounds.past]
        record.retrieved = [answer.hash for answer in rounds.answers if answer.hash]
        self._meter.fill(record, conversation, sent, billed.scale)
        if record.fold and request.usage.cache_read <= billed.prefix:
            record.cold = record.cold or "unknown"  # the proxy could not know that this miss would have come anyway
        self._book(record)
        if pause:
            self._keeper.ended(pause, request.time, back, record.rounds[0].cache_read)
        self._begin_pause(agent, conversation, rounds)

    def end(self, now: float, but: PastRequest | None) -> None:
        """No client comes back to these conversations. Each is taken to have stayed open, so its refreshes are lost."""
        for agent in list(self._pauses):
            if (but is None or agent != _agent_of(but)) and (pause := self._wait(agent, now)):
                self._keeper.ended(pause, now, back=False)

    def _exchange(self, billed: Billed, conversation: Conversation, kept_warm: bool) -> Rounds:
        """The recorded reply, after a hidden round if it quotes something that the model could not have seen."""
        request = billed.request
        wire = request.origin.wire
        if request.thread not in self._threads:
            self._threads[request.thread] = _Thread(Provider(wire))
        thread = self._threads[request.thread]
        reply = next(iter(read_steps(wire, request.reply)), Step(from_model=True, items=[]))
        usage = thread.provider.first_round(billed, conversation, kept_warm)
        rounds = conversation.start_rounds()
        if rounds.tool_name and (wanted := thread.quotes.retrievals(conversation, reply)):
            calls = [_retrieval(wire, digest(request.id, str(n)), each) for n, each in enumerate(wanted)]
            usage = msgspec.structs.replace(usage, output=CALL_TOKENS * len(calls))
            rounds.splice.round.hidden = calls
            _settle(conversation, rounds, calls[0].id, calls, usage)
            usage = thread.provider.next_round(billed, usage, (answer.text for answer in rounds.answers))
        _settle(conversation, rounds, request.reply_id, reply.parts, usage)
        thread.provider.replied(billed, reply)
        del rounds.splice  # it refers back to the rounds, which would keep this request's copy of the walk alive
        return rounds

    def _begin_pause(self, agent: str, conversation: Conversation, rounds: Rounds) -> None:
        last = rounds.past[-1]
        open_call = any(part.kind == "call" for part in last.parts)
        pause = Pause.after(conversation, rounds.request, last.usage, open_call=open_call, started=conversation.now)
        if pause:
            self._pauses[agent] = pause, rounds.request

    def _wait(self, agent: str, until: float) -> Pause | None:
        """Send the refreshes that come due in an agent's pause."""
        if agent not in self._pauses:
            return None
        pause, request = self._pauses.pop(agent)
        while (due := self._keeper.due(pause)) is not None and due < until:
            if self._keeper.wants(pause, due, request):
                usage = Usage(input=pause.usage.input, cache_read=pause.cached)
                warmth.note_refresh(self._engine.ledger, pause.token, pause.step, due)
                self._keeper.answered(pause, due, 200, usage)
                self._book(self._meter.refreshed(pause.token, usage, due))
        return pause

    def _book(self, record: Record) -> None:
        if record.time >= self._since:
            self.records.append(record)


def _agent_of(request: PastRequest) -> str:
    """A main agent has one pause at a time, through compactions too."""
    origin = request.origin
    return origin.session if origin.session and origin.kind == "main" else request.thread


def _settle(conversation: Conversation, rounds: Rounds, id_: str, parts: list[Part], usage: Usage) -> None:
    current = rounds.splice.round
    current.id = id_
    current.parts = parts
    current.count(usage)
    current.finished = True
    conversation.settle(rounds)


def _retrieval(wire: Wire, id_: str, arguments: Json) -> Part:
    """A call of our tool, as the model would have made it."""
    as_text = {"name": TOOL_NAME, "arguments": jsontext.dumps(arguments)}
    turns: dict[Wire, Json] = {
        providers.ANTHROPIC: {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": id_, "name": TOOL_NAME, "input": arguments}],
        },
        providers.CHAT: {"role": "assistant", "tool_calls": [{"type": "function", "id": id_, "function": as_text}]},
        providers.RESPONSES: {"type": "function_call", "call_id": id_, **as_text},
        providers.GEMINI: {
            "role": "model",
            "parts": [{"functionCall": {"id": id_, "name": TOOL_NAME, "args": arguments}}],
        },
    }
    return read_steps(wire, [turns[wire]])[0].parts[-1]
