"""The mitmproxy addon. No other package imports mitmproxy."""


def addons() -> list[object]:
    from headroom.mitm.addon import Headroom
    from headroom.mitm.journal import Journal
    from headroom.mitm.log import Log
    from headroom.mitm.routing import Routing
    from headroom.mitm.view import Marks

    routing, marks, journal = Routing(), Marks(), Journal()
    return [routing, Headroom(routing, [Log(), marks, journal]), marks, journal]
