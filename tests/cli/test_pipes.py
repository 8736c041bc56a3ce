import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig import MARKER, RARE_LINE, job_log, source_file

PROGRAM = Path(sys.executable).with_name("headroom")


def run(*arguments, data=b"", **keywords):
    return subprocess.run([PROGRAM, *arguments], input=data, **{"capture_output": True} | keywords)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_an_original_comes_back_byte_for_byte(ending):
    data = b"\xef\xbb\xbf" + job_log().encode().replace(b"\n", ending) + b"caf\xe9 \x1b[31m"
    view = run("compress", data=data).stdout.decode(errors="replace")
    hash_ = MARKER.search(view)[1]

    assert RARE_LINE in view and len(view) < len(data) / 3
    assert run("retrieve", hash_).stdout == data
    assert RARE_LINE.encode() in run("retrieve", hash_, "--query", "pallet").stdout
    assert data.splitlines()[9] in run("retrieve", hash_, "--lines", "10-11").stdout


def test_a_source_file_passes_whole(tmp_path):
    (path := tmp_path / "my steps.py").write_text(source_file())
    assert run("compress", path).stdout == path.read_bytes()


def test_a_terminal_gets_no_control_characters():
    hash_ = MARKER.search(run("compress", data=b"\x1b]0;title\x07\n" + job_log().encode()).stdout.decode())[1]
    reader, terminal = pty.openpty()
    run("retrieve", hash_, "--lines", "1-2", capture_output=False, stdout=terminal)
    assert rb"\x1b]0;title\x07" in os.read(reader, 4096)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_without_a_traceback():
    with Path("/dev/full").open("wb") as full:
        done = run("compress", data=job_log().encode(), capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode and b"No space left" in done.stderr and b"Traceback" not in done.stderr


def test_show_takes_a_hash_in_each_form_that_retrieve_takes():
    hash_ = MARKER.search(run("compress", data=job_log().encode()).stdout.decode())[1]
    assert RARE_LINE.encode() in run("show", f"ccr:{hash_}").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["retrieve", "0123456789abcdef"], b"No original is stored"),
        (["compress", "missing.log"], b"No such file"),
        (["savngs"], b"Did you mean 'savings'?"),
        (["wrap"], b"claude, codex"),
        (["savings", "--by", "tool", "--html", os.devnull], b"--by does not apply"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    done = run(*arguments)
    assert done.returncode and cause in done.stderr and b"Traceback" not in done.stderr
