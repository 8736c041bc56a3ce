from tests.rig import pass_time
from tests.rig.fixtures import *  # noqa: F403

ALARM = """
import asyncio, logging, time

def running():
    began = time.time()
    def ring():
        logging.warning("rang after %d", (time.time() - began) // 100)
        asyncio.get_running_loop().call_later(1000, ring)
    asyncio.get_running_loop().call_later(1000, ring)
"""


def test_pause_stops_at_each_timer_and_sleep_holds_timers_back(start_proxy, provider, tmp_path):
    (tmp_path / "alarm.py").write_text(ALARM)
    proxy = start_proxy(scripts=[tmp_path / "alarm.py"])
    pass_time(2500, provider, proxy)
    pass_time(5000, provider, proxy, asleep=True)
    pass_time(600, provider, proxy)
    proxy.logged(r"(?s)rang after 10\n.*rang after 20\n.*rang after 80\n")
    assert proxy.log.count("rang") == 3
