import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from headroom.cli.main import main
from tests.rig import MARKER, RARE_LINE, job_log, source_file

PROGRAM = Path(sys.executable).with_name("headroom")


def run(*arguments, data=b"", **keywords):
    return subprocess.run([PROGRAM, *arguments], input=data, **{"capture_output": True} | keywords)


def in_process(*arguments):
    """For what does not depend on a real pipe. It spares the start of a program."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def stored(text, folder):
    (path := folder / "jobs.log").write_text(text)
    return MARKER.search(in_process("compress", path).stdout)[1]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_an_original_comes_back_byte_for_byte(ending):
    data = b"\xef\xbb\xbf" + job_log().encode().replace(b"\n", ending) + b"caf\xe9 \x1b[31m"
    view = run("compress", data=data).stdout.decode(errors="replace")
    hash_ = MARKER.search(view)[1]

    assert RARE_LINE in view and len(view) < len(data) / 3
    assert run("retrieve", hash_).stdout == data
    assert RARE_LINE in in_process("retrieve", hash_, "--query", "pallet").stdout
    assert data.splitlines()[9] in in_process("retrieve", hash_, "--lines", "10-11").stdout_bytes


def test_a_source_file_passes_whole(tmp_path):
    (path := tmp_path / "my steps.py").write_text(source_file())
    assert in_process("compress", path).stdout_bytes == path.read_bytes()


def test_a_terminal_gets_no_control_characters(tmp_path):
    hash_ = stored("\x1b]0;title\x07\n" + job_log(), tmp_path)
    reader, terminal = pty.openpty()
    run("retrieve", hash_, "--lines", "1-2", capture_output=False, stdout=terminal)
    assert rb"\x1b]0;title\x07" in os.read(reader, 4096)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_without_a_traceback():
    with Path("/dev/full").open("wb") as full:
        done = run("compress", data=job_log().encode(), capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode and b"No space left" in done.stderr and b"Traceback" not in done.stderr


def test_show_takes_a_hash_in_each_form_that_retrieve_takes(tmp_path):
    assert RARE_LINE in in_process("show", f"ccr:{stored(job_log(), tmp_path)}").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["retrieve", "0123456789abcdef"], b"No original is stored"),
        (["compress", "missing.log"], b"No such file"),
        (["savngs"], b"Did you mean 'savings'?"),
        (["wrap"], b"claude, codex"),
        (["savings", "--since", "whenever"], b"whenever"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    done = in_process(*arguments)
    assert done.exit_code and cause in done.stderr_bytes
