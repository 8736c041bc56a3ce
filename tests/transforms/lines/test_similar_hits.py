from headroom.transforms.base import Context
from headroom.transforms.content_router import ContentRouter

CALLS = [f"    {left} = prune(orchard, {right}, limit=30)" for left in "abcdef" for right in "abcdef"]


def view_of(calls, **context):
    text = "\n".join(f"src/garden.py:{10 * n}:{call}" for n, call in enumerate(calls, 1))
    return ContentRouter().compress(
        text + "\n" + text.replace("garden", "shed").replace("prune", "store"),
        Context(command="grep -rn orchard src", **context),
    )


def test_hits_with_nothing_new_keep_their_numbers_and_a_new_value_stays():
    odd = "    a = prune(orchard, b, limit=3000)"
    view = view_of([*CALLS, odd])
    numbers = ",".join(str(10 * n) for n in range(8, 37) if n % 6 != 1)
    assert view.omits
    assert f"370:{odd}\n<<25 hits omitted: like those shown, at L{numbers}>>\nsrc/shed.py:" in view.text


def test_every_hit_stays_in_a_small_result_or_where_nothing_may_be_omitted():
    assert not view_of(CALLS[:14]).omits
    assert not view_of(CALLS, may_omit=False).omits


def test_files_that_grep_prints_whole_keep_every_line_in_order():
    lines = [f"{n}:{call}" for n, call in enumerate(CALLS * 2, 1)]
    text = "\n".join(f"src/garden.py:{line}" for line in lines)
    view = ContentRouter().compress(text, Context(command="grep -rn '' src"))
    assert view.text.split("\n") == ["src/garden.py:", *lines]


def test_familiar_value_under_another_name_stays():
    calls = [f"    orchard.{name}_the_trees = {value}" for name, value in [("water", "true"), ("burn", "false")]]
    odd = "    orchard.burn_the_trees = true"
    assert odd in view_of([*CALLS, *calls, odd]).text
