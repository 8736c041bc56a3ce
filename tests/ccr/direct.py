"""The addon's part, without HTTP."""

import json

from headroom import jsontext, providers
from headroom.ccr.conversation import Conversation
from headroom.ccr.engine import Caller, Engine
from headroom.ccr.rounds import Next
from headroom.config import HeadroomConfig
from headroom.providers import sse
from tests.rig import Request, read_reply


class Direct:
    """An Agent's `send`. `cut` splits each stream into chunks."""

    def __init__(self, wire, provider, home, cut=lambda data: [data], **settings):
        self.wire = wire
        self.provider = provider
        self.home = home
        self.cut = cut
        self.settings = settings
        self.headers = {}
        self.caller = {}  # fields of the Caller, besides those that the headers give
        self.may_be_alone = False
        self.restart("balanced")

    def restart(self, profile="balanced", **settings):
        self.engine = Engine(HeadroomConfig(profile=profile, **self.settings | settings), self.home)

    def converse(self, body, url, engine=None):
        """The conversation for a request, rewritten."""
        from_headers = {
            "betas": self.headers.get("anthropic-beta", ""),
            "session": self.headers.get("x-claude-code-session-id", ""),
            "kind": self.headers.get("x-claude-code-request-class", ""),
        }
        endpoint = providers.endpoint_of(url)
        request = (engine or self.engine).bodies.loads(json.dumps(body).encode(), endpoint.wire)
        caller = Caller(**from_headers | self.caller)
        conversation = Conversation(engine or self.engine, caller, endpoint.wire, request, now=self.provider.now())
        assert self.may_be_alone or not conversation.alone, conversation.alone
        if not conversation.alone:
            conversation.rewrite(endpoint.replies)
        return conversation

    def __call__(self, body, stream):
        url = self.wire.url(stream)
        conversation = self.conversation = self.converse(body, url)
        rounds = conversation.start_rounds()
        out = []
        while True:
            response = self.provider.answer(Request(url, conversation.encoded(), self.headers))
            assert response.status == 200, self.provider.last.rejection
            if conversation.novelties and not rounds.past:
                conversation.accepted()
            if stream:
                parser = sse.Parser()
                events = [event for chunk in self.cut(response.content) for event in parser.feed(chunk)] + parser.end()
                out += [data for event in events for data in rounds.splice.feed(event)]
            else:
                rounds.splice.feed_whole(jsontext.loads(response.content))
            out += rounds.splice.end_round()
            if conversation.settle(rounds) is not Next.REPLAY:
                break
        self.sent = b"".join([*out, *rounds.splice.close()]) if stream else jsontext.encode(rounds.splice.whole())
        return read_reply(self.wire, stream, 200, self.sent)
