import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from headroom.cache import journal, running
from headroom.ccr.warm import limits
from headroom.config import HeadroomConfig
from tests.cli.company_network import HEADROOM, CompanyProxy, environment_for
from tests.rig import (
    ANTHROPIC,
    CHAT,
    PATIENCE,
    RARE_LINE,
    Agent,
    Call,
    Reply,
    Retrieve,
    Server,
    eventually,
    job_log,
    shell,
)
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.real_clis import real_cli, sandbox  # noqa: F401

# Stands in for an agent: answers each line of Python on its input with the value, as JSON.
PUPPET = """
import json, os, subprocess, sys, urllib.request
def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    return json.load(urllib.request.urlopen(request))
for line in sys.stdin:
    print(json.dumps(eval(line)), flush=True)
"""


class Wrapped(subprocess.Popen):
    def __init__(self, environment, *before):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*before, HEADROOM, "wrap", "--", sys.executable, "-c", PUPPET]
        super().__init__(command, env=environment, cwd=environment["HOME"], text=True, umask=0o022, **pipes)

    def eval(self, code):
        print(code, file=self.stdin, flush=True)
        return json.loads(self.stdout.readline() or pytest.fail(self.stderr.read()))

    def retrieves(self, provider, wire=ANTHROPIC, url=None):
        """`url` is Python code too."""
        provider.script(shell(), Retrieve(query="pallet"), "Heavy.")
        agent = Agent(wire, lambda body, _: self.eval(f"post({url or repr(wire.endpoint)}, {body!r})"))
        agent.start()
        assert agent.answer(job_log()).text == "Heavy." and RARE_LINE in provider.last.results[-1]

    def proxies(self):
        return proxies_under(self.pid)


def proxies_under(pid):
    children = psutil.Process(pid).children(recursive=True)
    return [child for child in children if not has_ended(child) and "headroom.launch.serve" in child.cmdline()]


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def company(server):
    with CompanyProxy(server) as started:
        yield started


@pytest.fixture
def environment(company, tmp_path):
    return environment_for(company, tmp_path)


def children_reach_other_hosts_llm_hosts_and_local_servers(wrapped, company, server):
    company.seen.clear()
    for url in [
        "https://packages.test/a",
        "https://api.openai.com/v1/models",
        f"http://localhost:{server.plain_port}/b",
    ]:
        expected = {"path": "/" + url.split("/", 3)[3]}
        assert wrapped.eval(f"json.load(urllib.request.urlopen({url!r}))") == expected
        assert wrapped.eval(f"json.loads(subprocess.check_output(['curl', '-sS', {url!r}]))") == expected
    assert wrapped.eval("os.environ['no_proxy']") == "intranet.test,localhost,127.0.0.1,::1"
    assert wrapped.eval("os.environ['HTTP_PROXY']") == company.url
    assert set(company.seen) == {"CONNECT packages.test:443", "CONNECT api.openai.com:443"}


def gateways_are_intercepted_wherever_they_are(wrapped, provider, gateways):
    for name, base in gateways.items():
        wire, path = (ANTHROPIC, "/v1/messages") if "ANTHROPIC" in name else (CHAT, "/chat/completions")
        wrapped.retrieves(provider, wire, f"os.environ[{name!r}] + {path!r}")
        assert {request.url for request in provider.requests[-3:]} == {base + path}
    assert wrapped.eval("os.environ['ANTHROPIC_BASE_URL']") == gateways["ANTHROPIC_BASE_URL"]


def test_a_whole_run_behind_a_company_proxy(environment, provider, company, server, tmp_path):
    (tmp_path / "headroom.py").write_text("raise SystemExit('the project was imported')")
    home = tmp_path / "state"
    gateways = {
        "ANTHROPIC_BASE_URL": "https://llm.company.test/claude",
        "OPENAI_BASE_URL": f"http://localhost:{server.plain_port}/v1",
        "OPENAI_API_BASE": "http://plain.company.test/v1",
    }
    with Wrapped(environment | gateways | {"HEADROOM_HOME": str(home), "NO_PROXY": "intranet.test"}) as wrapped:
        wrapped.retrieves(provider)
        assert company.seen == ["CONNECT api.anthropic.com:443"] * 3
        children_reach_other_hosts_llm_hosts_and_local_servers(wrapped, company, server)
        gateways_are_intercepted_wherever_they_are(wrapped, provider, gateways)
        [proxy] = wrapped.proxies()
        assert "staff" not in " ".join(proxy.cmdline())
        output, errors = wrapped.communicate("sys.exit(7)\n")
    assert (wrapped.returncode, output) == (7, "") and has_ended(proxy)
    *notice, savings, resume = errors.splitlines()
    assert notice == limits.notice(HeadroomConfig()).splitlines()  # though no key is in sight
    assert savings.startswith("Headroom shortened 4 results in 8 requests")
    assert resume.endswith(f"headroom wrap -- {sys.executable} ...")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["headroom.py", "state"]
    assert not (home / "config.yaml").exists()  # nobody was asked
    assert [path for path in [home, *home.rglob("*")] if path.stat().st_mode & 0o077] == []
    assert "1 of 1 results shortened" in next(home.glob("logs/*")).read_text()


def test_two_first_runs_share_a_ca_and_survive_the_kill_of_wrap_or_its_proxy(environment, provider, monkeypatch):
    monkeypatch.setenv("HEADROOM_HOME", environment["HEADROOM_HOME"])
    with Wrapped(environment) as first, Wrapped(environment) as second:
        first.retrieves(provider)
        [proxy] = first.proxies()
        first.kill()
        first.retrieves(provider)  # the command lives on, and so does its proxy
        first.stdin.close()
        eventually(lambda: has_ended(proxy), "the proxy to follow the command")
        second.retrieves(provider)

        [crashing] = second.proxies()
        # The journal is written after the reply has gone.
        eventually(lambda: sum(each.pid == crashing.pid for each in journal.read()) == 2, "its records")
        crashing.kill()
        eventually(
            lambda: [new for new in second.proxies() if new != crashing and new.net_connections()], "a new proxy"
        )
        second.retrieves(provider)

        second.terminate()
        assert second.wait(PATIENCE) == -signal.SIGTERM
        errors = second.stderr.read()
        assert "2 results in 4 requests" in errors and "was started again" in errors


# It answers one line, long after its parent has gone. A hidden one overwrites its variables, as setproctitle does.
DAEMON = """
import ctypes, os, ssl, sys, urllib.request
opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=ssl.create_default_context()))
if sys.argv[1] == "hidden":
    start, end = map(int, open("/proc/self/stat").read().split()[49:51])
    ctypes.memset(start, 0, end - start)
os.setsid()
if os.fork() == 0:
    os.close(2)
    input()
    print(opener.open("https://packages.test/late").read().decode(), flush=True)
"""


@pytest.mark.parametrize("kind", ["plain", "hidden"] if sys.platform == "linux" else ["plain"])
def test_the_proxy_stays_for_a_daemon_and_then_ends(environment, provider, monkeypatch, kind):
    monkeypatch.setenv("HEADROOM_HOME", environment["HEADROOM_HOME"])
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [HEADROOM, "wrap", sys.executable, "-c", DAEMON, kind]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as wrap:
        assert "proxy stays up" in wrap.stderr.read() and wrap.wait() == 0
        [first] = running.proxies()
        keeper = psutil.Process(first.pid).parent()
        os.kill(first.pid, signal.SIGKILL)
        eventually(lambda: running.proxies() not in ([], [first]), "a new proxy")
        assert wrap.communicate("now\n")[0] == '{"path": "/late"}\n'
    eventually(lambda: has_ended(keeper), "the keeper to end")
    assert not running.proxies()


def test_a_nested_wrap_does_not_depend_on_the_outer_proxy(environment, provider, company):
    with Wrapped(environment | {"HEADROOM_KEEP_WARM_MINUTES": "0"}, HEADROOM, "wrap") as wrapped:
        wrapped.retrieves(provider)
        inner, resume, outer = wrapped.communicate("")[1].splitlines()
    assert resume.startswith("Resume")  # said once: the outer wrap has nothing to resume
    assert "1 result in 2 requests" in inner and "no requests" in outer
    assert company.seen == ["CONNECT api.anthropic.com:443"] * 3


@pytest.mark.parametrize(
    ("program", "variables", "code", "message"),
    [
        ("codex", {"PATH": "/nowhere"}, 127, "codex was not found. Install it with `npm install -g @openai/codex`"),
        (__file__, {}, 126, "is not executable"),
        ("true", {"HEADROOM_PROFILE": "balancd"}, 1, "Did you mean 'balanced'?"),
        ("true", {"HTTPS_PROXY": "ftp://ann:secret@proxy.test"}, 1, "HTTPS_PROXY is not a proxy's URL"),
        ("true", {"HEADROOM_INTERCEPTORS": "no_such_module"}, 1, "no_such_module"),
    ],
    ids=["missing", "not executable", "setting", "proxy variable", "proxy cannot start"],
)
def test_what_prevents_a_start_is_named(environment, program, variables, code, message):
    done = subprocess.run([HEADROOM, "wrap", program], env=environment | variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr and "Traceback" not in done.stderr and "secret" not in done.stderr


class Terminal:
    """An interactive shell on a pty."""

    def __init__(self, environment):
        self.fd, theirs = os.openpty()
        attach = "import os; os.login_tty(0); os.execvp('bash', ['bash', '--norc', '--noediting', '-i'])"
        self.shell = subprocess.Popen(
            [sys.executable, "-c", attach], stdin=theirs, env=environment | {"PS1": "shell> "}
        )
        os.close(theirs)

    def close(self):
        os.close(self.fd)
        self.shell.wait(PATIENCE)

    def type(self, keys, until):
        """What appears on the screen, up to the text `until`."""
        os.write(self.fd, keys.encode())
        screen = ""
        while until not in screen:
            assert select.select([self.fd], [], [], PATIENCE)[0], screen
            screen += os.read(self.fd, 1).decode(errors="replace")
        return screen


INTERACTIVE = """\
#!{python}
import os, select, signal, sys
interrupts = []
signal.signal(signal.SIGINT, lambda *_: (interrupts.append(1), os.write(1, b"interrupted\\n")))
print("proxy", os.environ["HTTPS_PROXY"], [name for name in os.environ if name.startswith("ANTHROPIC_")])
print("arguments", sys.argv[1:], flush=True)
while True:
    if not select.select([0], [], [], 0.05)[0]:  # Python runs no handler for a signal that comes just before a read
        continue
    line = os.read(0, 999).decode() or sys.exit()
    if line.startswith("suspend"):  # as a program does that reads Ctrl-Z as a key
        os.kill(0 if "group" in line else os.getpid(), getattr(signal, line.split()[-1]))
    if line == "die\\n":
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    print("interrupts so far:", len(interrupts), "done", flush=True)
"""


def test_on_a_terminal(environment, tmp_path):
    program, settings = tmp_path / "claude", tmp_path / "settings.yaml"
    program.write_text(INTERACTIVE.format(python=sys.executable))
    program.chmod(0o755)
    settings.write_text("# mine\nprofile: lossless  # for now\n")
    (own := tmp_path / ".claude/settings.json").parent.mkdir()
    own.write_text('{"model": "mine"}')
    environment |= {"PATH": f"{tmp_path}:{environment['PATH']}", "HEADROOM_CONFIG": str(settings)}
    with contextlib.closing(Terminal(environment)) as terminal:
        assert "subscription login" in terminal.type("headroom wrap claude --verbose -- 'a b'\n", "[y/N]")
        screen = terminal.type("y\n", "b']")
        assert "['--verbose', '--', 'a b']" in screen
        assert re.search(r"proxy http://127\.0\.0\.1:\d+ \[]", screen)  # it keeps its base URL
        assert settings.read_text() == "# mine\nprofile: lossless  # for now\nsubscriptions: true\n"
        [proxy] = proxies_under(terminal.shell.pid)

        terminal.type("\x03", "interrupted")
        for keys in ("\x1a", "suspend self SIGTSTP\n", "suspend group SIGSTOP\n", *["suspend group SIGTSTP\n"] * 20):
            assert "Stopped" in terminal.type(keys, "shell> ")
            assert proxy.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_RUNNING)
            assert "so far: 1 done" in terminal.type("fg\ncount\n", "done")
        assert "headroom wrap claude --verbose --continue" in terminal.type("die\n", "shell> ")
        assert has_ended(proxy)
        assert {path.name for path in tmp_path.iterdir()} == {".claude", "claude", "headroom", "settings.yaml"}
        assert list(own.parent.iterdir()) == [own] and own.read_text() == '{"model": "mine"}'
        assert "130 status" in terminal.type("echo $? status\n", "shell> ")

        assert "subscription" not in terminal.type("headroom wrap claude\n", "arguments")
        [proxy] = proxies_under(terminal.shell.pid)
    eventually(lambda: has_ended(proxy), "the proxy to end with the terminal")


def claude_code_retrieves(program):
    """Runs in the sandbox."""
    Path("jobs.log").write_text(job_log())

    def model(request):
        if "Bash" not in request.tools:
            return Reply("Jobs")
        steps = [Call("Bash", {"command": "cat jobs.log; curl -sS https://packages.test/reached"}), Retrieve()]
        return Reply(steps[len(request.results)] if len(request.results) < 2 else "One pallet is heavy.")

    with Server(Path.cwd()) as server, CompanyProxy(server) as company:
        server.provider.model = model
        server.provider.bound = False  # Claude Code changes a billing line in each request, which Anthropic ignores
        environment = os.environ | {"HTTPS_PROXY": company.url, "SSL_CERT_FILE": str(server.ca_file)}
        environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        command = [HEADROOM, "wrap", program, "-p", "How did the jobs go?", "--allowedTools", "Bash"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "One pallet is heavy.\n"), done
    assert "Headroom shortened 1 result" in done.stderr and "-p --allowedTools Bash --resume " in done.stderr, done
    shortened, retrieved = [request for request in server.provider.requests if request.results][-1].results
    assert len(shortened) < len(retrieved) / 4 and '{"path": "/reached"}' in shortened, shortened
    assert Path("jobs.log").read_text() in retrieved
    assert not any(request.rejection for request in server.provider.requests)


def test_real_claude_code_retrieves_an_original(real_cli, sandbox):  # noqa: F811
    sandbox.call(claude_code_retrieves, real_cli("claude"))
    [transcript] = sandbox.home.glob(".claude/projects/*/*.jsonl")
    assert "headroom_retrieve" not in transcript.read_text()
