import base64
import hashlib
import json
import random
import re

import pytest

from headroom.transforms.base import Context
from headroom.transforms.blobs import Blobs
from tests.transforms.seen import rewrites

DATA = random.Random(1).randbytes(3000)
ENCODED = base64.b64encode(DATA).decode()


@pytest.mark.parametrize(
    "blob",
    [ENCODED, DATA.hex(), base64.encodebytes(DATA).decode(), json.dumps(base64.encodebytes(DATA).decode())],
    ids=["base64", "hex", "wrapped", "wrapped in JSON"],
)
def test_blob_folds_with_an_exact_count_and_its_surroundings_stay(blob):
    text = f"saved as: {blob}\nexit status 2"
    view = Blobs().compress(text, Context())
    head, count, tail = re.split(r"<<(\d+) characters omitted: .*?>>", view.text)
    assert text == head + text[len(head) :][: int(count)] + tail
    assert head.startswith("saved as: ")
    assert tail.endswith("\nexit status 2")
    assert len(view.text) < 500


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(100)),
        "\n".join(f"src/Components/{'Deep/' * (10 + n % 5)}Widget{n}" for n in range(100)),
        f"token {ENCODED[:900]}",
        "=" * 5000,
        "A long paragraph; it has no line breaks. " * 200,
        json.dumps([{"a": n, "b": "x;y"} for n in range(900)], separators=(",", ":")),
    ],
    ids=["digests", "paths", "token", "rule", "prose", "json"],
)
def test_text_that_can_be_read_stays(text):
    assert Blobs().compress(text, Context()) is None


@pytest.mark.parametrize(
    ("call", "is_cut"),
    [("./show", True), ("cat out/main.bundle.js", True), ("cat src/bundler/icons.js", False), ("cat .env", False)],
)
def test_blob_in_a_file_that_the_model_may_edit_stays(call, is_cut):
    assert bool(rewrites(f"const icon = '{ENCODED}'", call)) == is_cut
