"""The mitmproxy addon. No other package imports mitmproxy."""


def addons() -> list[object]:
    from headroom.mitm.addon import Headroom
    from headroom.mitm.journal import Journal
    from headroom.mitm.log import Log
    from headroom.mitm.routing import Routing

    routing, journal = Routing(), Journal()
    return [routing, Headroom(routing, [Log(), journal]), journal]
