import pytest

from headroom.ccr.guard import Guard, refusal
from headroom.providers.base import Part

VIEW = "<<below, …/ stands for /srv/orchard/; …2/ stands for /srv/shed/>>\nlinked …/prune.o\nlinked …2/saw.o"


def mark_in(command, theirs=()):
    return Guard([VIEW], theirs).mark_in(Part("call", {}, name="Bash", arguments={"command": command}))


@pytest.mark.parametrize(("command", "form"), [("rm …/prune.o", "…/"), ("touch …2/new.o", "…2/")])
def test_call_with_a_short_folder_is_refused_with_the_reason(command, form):
    assert f"contains {form}. That is short for a folder" in refusal(mark_in(command))


def test_short_form_is_ours_only_where_the_client_has_not_sent_it():
    assert mark_in("echo …/docs", theirs=["see …/docs"]) is None
    assert mark_in("rm …/prune.o", theirs=["see …/docs"]) == "…/prune.o"
    assert mark_in("echo …3/ and …") is None
