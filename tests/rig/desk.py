"""A user at a terminal, in a company's network, with real agent CLIs. It is for use inside `Sandbox.call`."""

import contextlib
import json
import os
import re
import select
import subprocess
import sys
import termios
import time
from pathlib import Path

import psutil
import pyte

from headroom.cache import journal
from tests.cli.company_network import CompanyProxy
from tests.rig import PATIENCE, Reply, Server, eventually

_ATTACH = "import os; os.login_tty(0); os.execvp('bash', ['bash', '--norc', '-i'])"
_SIZE = (60, 240)
_QUESTION = re.compile(r"ping-(\d+)")


class Terminal:
    """An interactive shell on a pty, and the screen that a person would see."""

    def __init__(self, environment):
        self._fd, theirs = os.openpty()
        termios.tcsetwinsize(theirs, _SIZE)
        environment = environment | {"PS1": "shell> ", "TERM": "xterm-256color"}
        self.shell = subprocess.Popen([sys.executable, "-c", _ATTACH], stdin=theirs, env=environment)
        os.close(theirs)
        self._screen = pyte.Screen(_SIZE[1], _SIZE[0])
        self._screen.write_process_input = self.press  # programs ask where the cursor is
        self._screen.report_device_status = self._report
        self._rows = [""] * _SIZE[0]
        self._stream = pyte.ByteStream(self._screen)
        self.ended()

    def _report(self, mode, private=False):
        pyte.Screen.report_device_status(self._screen, mode)

    def close(self):
        os.close(self._fd)
        self.shell.wait(PATIENCE)

    @property
    def text(self):
        for row in self._screen.dirty:  # pyte's `display` takes 20 ms, which adds up
            cells = self._screen.buffer[row]
            self._rows[row] = "".join(cells[column].data for column in range(_SIZE[1])).rstrip()
        self._screen.dirty.clear()
        return "\n".join(self._rows).strip()

    def press(self, keys):
        os.write(self._fd, keys.encode())

    def watch(self, seconds):
        while select.select([self._fd], [], [], seconds)[0]:
            # pyte has no second screen to leave, and would print sequences such as ESC [ > 4 ; 2 m as text.
            output = os.read(self._fd, 65536).replace(b"\x1b[?1049l", b"\x1b[2J\x1b[H")
            self._stream.feed(re.sub(rb"\x1b\[[<>=][\d;]*[a-z]|\x1b\[\?u", b"", output))
            seconds = 0

    def see(self, pattern, pressing=""):
        pressed = 0
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, self.text)):
            assert time.monotonic() < deadline, f"the screen lacks {pattern!r}:\n{self.text}"
            if time.monotonic() > pressed + 3:
                self.press(pressing)
                pressed = time.monotonic()
            self.watch(0.1)
        return found

    def start(self, command):
        self._screen.reset()
        self.press(f"clear; {command}\n")

    def run(self, command):
        """What is on the screen when the command has ended."""
        self.start(command)
        return self.ended()

    def ended(self):
        self.see("shell>")
        return self.text

    def enter(self, line, until):
        """Type into an agent. It takes an Enter that comes at once for part of a paste, and may miss an early one."""
        self.press(line)
        self.see(re.escape(line))
        time.sleep(0.2)
        self.see(until, pressing="\r")


class _WithoutWebSockets(Server):
    async def _app(self, transport, scope, receive, send):
        if scope["type"] != "websocket":
            return await super()._app(transport, scope, receive, send)
        await receive()
        await send({"type": "websocket.http.response.start", "status": 426, "headers": []})
        return await send({"type": "websocket.http.response.body"})


def _pong(request):
    """Answers the last `ping-N` with `pong-N`."""
    asked = _QUESTION.findall(" ".join(entry.text for entry in request.of("user")))
    return Reply(f"pong-{asked[-1]}" if asked and len(request.tools) > 1 else "Ping")


class Desk(contextlib.ExitStack):
    """Agents work here with or without Headroom, so a test must ask which way their requests went."""

    def __init__(self, *programs):
        super().__init__()
        self.home = Path.home()
        self.server = self.enter_context(_WithoutWebSockets(self.home.parent))
        self.server.provider.model = _pong
        self.server.provider.bound = False  # Claude Code changes a billing line in each request
        self.company = self.enter_context(CompanyProxy(self.server))
        self.environment = os.environ | {
            "PATH": os.pathsep.join([*(str(Path(program).parent) for program in programs), os.environ["PATH"]]),
            "HTTPS_PROXY": self.company.url,
            "SSL_CERT_FILE": str(self.server.ca_file),
            "NODE_EXTRA_CA_CERTS": str(self.server.ca_file),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self._skip_first_run_questions()
        self._asked = 0

    def _skip_first_run_questions(self):
        claude = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [os.environ["ANTHROPIC_API_KEY"][-20:]]},
            "projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}},
        }
        (self.home / ".claude.json").write_text(json.dumps(claude))
        (self.home / ".claude").mkdir(exist_ok=True)
        (self.home / ".codex").mkdir(exist_ok=True)
        (self.home / ".codex/auth.json").write_text('{"auth_mode": "apikey", "OPENAI_API_KEY": "sk-fake"}')
        (self.home / ".codex/config.toml").write_text(
            f'check_for_update_on_startup = false\n[projects."{Path.cwd()}"]\ntrust_level = "trusted"\n'
        )

    def terminal(self):
        return self.enter_context(contextlib.closing(Terminal(self.environment)))

    def question(self):
        self._asked += 1
        return f"ping-{self._asked}"

    @contextlib.contextmanager
    def asking(self, through_headroom):
        """Gives a new question. The block must get it to the provider, by the way that is expected."""
        began = time.time()
        question = self.question()
        yield question
        requests = self.server.provider.requests
        asked = eventually(lambda: [each for each in requests if question.encode() in each.raw], question)

        def recorded():
            return any(record.session in asked[0].headers.values() for record in journal.read(began))

        assert eventually(recorded, f"{question} to come through Headroom") if through_headroom else not recorded()

    def chat(self, terminal, through_headroom):
        """One exchange with the agent that has the terminal."""
        with self.asking(through_headroom) as question:
            terminal.enter(question, until=question.replace("ping", "pong"))


def processes(*words):
    """The live processes whose command line holds all these words."""
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if set(words) <= set(process.info["cmdline"] or ())]
