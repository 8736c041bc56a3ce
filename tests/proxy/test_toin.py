import json

from headroom import tokens
from headroom.cache.tables import StoreError, local_table
from headroom.proxy.toin import Toin
from tests.proxy.conversation import Conversation
from tests.rig.samples import job_log

CACHE_WRITE, CACHE_READ = 1.25, 0.05


def bill(turns, tells_pipeline):
    """What a model costs that retrieves every result that was cut."""
    conversation, total = Conversation(), 0.0
    conversation.history.size = 20_000
    for turn in range(turns):
        shown = conversation.run("audit", job_log(130, seed=turn))
        rounds = [shown.text, shown.result.text] if shown.decision.omits else [shown.text]
        for size in map(tokens.count, rounds):
            total += conversation.history.size * CACHE_READ + size * CACHE_WRITE
            conversation.history.size += size
        if tells_pipeline:
            conversation.pipeline.retrieved(shown, "")
    return total


def test_backing_off_lowers_the_bill_of_a_workload_that_keeps_retrieving():
    unlearnt = bill(40, tells_pipeline=False)
    assert bill(40, tells_pipeline=True) < 0.85 * unlearnt


def test_back_off_holds_for_one_kind_survives_a_restart_and_ends():
    learner = Toin(local_table("learning"))
    usual = learner.risk("logs", 2_000, 50_000)
    for n in range(8):
        learner.saw("logs", cut=True)
        learner.missed("logs", f"result {n}", "")
    restarted = Toin(local_table("learning"))
    assert restarted.risk("logs", 2_000, 50_000) > 5 * usual
    assert restarted.risk("tables", 2_000, 50_000) == usual
    for _ in range(200):
        restarted.saw("logs", cut=False)
    assert restarted.risk("logs", 2_000, 50_000) < 1.1 * usual


def test_several_queries_of_one_result_count_once():
    learner = Toin(local_table("learning"))
    learner.missed("once", "one", "", "a")
    for query in "abc":
        learner.missed("thrice", "two", "", query)
    assert learner.risk("once", 2_000, 50_000) == learner.risk("thrice", 2_000, 50_000)


def test_command_run_again_counts_as_a_retrieval():
    conversation = Conversation()
    kind = conversation.run("audit", job_log(seed=1)).decision.kind
    before = Toin(local_table("learning")).risk(kind, 2_000, 50_000)
    conversation.run("audit", job_log(seed=1))
    assert Toin(local_table("learning")).risk(kind, 2_000, 50_000) > before


def test_field_names_are_learnt_and_values_are_not(headroom_home):
    learner = Toin(local_table("learning"))
    original = json.dumps({"marmalade": 1, "rows": [{"owner": "quetzalcoatl", "size": n} for n in range(9)]})
    learner.missed("api", "one", original, "owner quetzalcoatl marmalade")
    assert Toin(local_table("learning")).fields("api") == {"owner"}
    stored = b"".join(path.read_bytes() for path in headroom_home.rglob("*") if path.is_file())
    assert b"owner" in stored and b"quetzalcoatl" not in stored and b"marmalade" not in stored


def test_learning_goes_on_in_memory_without_a_store():
    class Full:
        def get(self, keys):
            raise StoreError("the disk is full")

        put = get

    toin = Toin(Full())
    before = toin.risk("Bash text", 1000, 10_000)
    toin.missed("Bash text", "key", "text")
    assert toin.risk("Bash text", 1000, 10_000) > before
