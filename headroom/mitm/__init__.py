"""The mitmproxy addon. No other package imports mitmproxy."""


def addons() -> list[object]:
    """In the order in which their hooks must run."""
    from headroom.mitm.addon import Headroom
    from headroom.mitm.admission import Admission
    from headroom.mitm.base_url import BaseUrl
    from headroom.mitm.interception import Interception
    from headroom.mitm.journal import Journal
    from headroom.mitm.listeners import Afterwards, Listener
    from headroom.mitm.log import Log
    from headroom.mitm.logins import Logins
    from headroom.mitm.marks import Marks
    from headroom.mitm.presence import Presence
    from headroom.mitm.reload import Reload
    from headroom.mitm.view import View
    from headroom.mitm.warm import KeepWarm

    base_url = BaseUrl()
    journal = Journal()
    keep_warm = KeepWarm(journal)
    interception = Interception(base_url)
    in_front = (Admission(), base_url, interception)
    listeners: list[Listener] = [Afterwards(Log()), Marks(), journal, Afterwards(keep_warm)]
    headroom = Headroom(interception.is_llm, [*in_front, keep_warm], listeners)
    return [*in_front, headroom, keep_warm, Logins(), View(), Presence(), Reload(headroom.reload), journal]
