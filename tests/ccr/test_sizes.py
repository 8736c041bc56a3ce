"""What the provider's usage tells about the reasoning that a fold has left out."""

import pytest

from headroom.ccr.replies import Reply
from headroom.ccr.sizes import Sizes
from headroom.providers.base import Part, Step


@pytest.mark.parametrize(("next_prompt", "forgotten"), [(13_100, 0), (10_100, 3_000)], ids=["carried", "dropped"])
def test_reasoning_that_the_model_had_stopped_reading_is_no_saving_of_a_fold(next_prompt, forgotten):
    sizes = Sizes()
    thinking = Step(from_model=True, items=[], parts=[Part("reasoning", {})])
    sizes.add_reply(1, thinking, Reply(prompt=10_000, output=3_000), keeps_reasoning=False)
    sizes.add_reply(3, Step(from_model=True, items=[]), Reply(prompt=next_prompt, output=10), keeps_reasoning=False)
    assert (sizes.spared_reasoning, sizes.forgotten) == (3_000, forgotten)
