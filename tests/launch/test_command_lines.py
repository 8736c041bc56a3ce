import shlex

import pytest

from headroom.launch.command_lines import CommandLine


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("claude --model opus 'Fix it'", "--model opus --resume ID"),
        ("claude --dangerously-skip-permissions 'Fix it'", "--dangerously-skip-permissions --resume ID"),
        ("claude -p 'Fix it' --allowedTools Bash Read", "-p --allowedTools Bash Read --resume ID"),
        ("claude -c --model=opus go --add-dir a b -- --more", "--model=opus --add-dir a b --resume ID"),
        ("claude --resume OLD --fork-session --new-option 3", "--new-option 3 --resume ID"),
        ("codex -m gpt-5.5 --search 'Fix it'", "-m gpt-5.5 --search resume ID"),
        ("codex resume --last -a never go", "-a never resume ID"),
        ("codex -a never exec --json -s read-only resume OLD go", "-a never exec --json -s read-only resume ID"),
        ("gemini -y -p 'Fix it' -r latest", "-y --resume ID"),
        ("opencode ../app -m a/b --prompt go", "../app -m a/b --session ID"),
        ("opencode run -c Fix it", "run --session ID"),
        ("copilot --allow-all-tools --model x -p go", "--allow-all-tools --model x --resume ID"),
    ],
)
def test_resuming_keeps_the_options_and_drops_the_prompt(typed, hint):
    agent, *arguments = shlex.split(typed)
    assert shlex.join(CommandLine(agent, arguments).resuming("ID")) == hint


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("claude --model opus", "--model opus --continue"),
        ("claude -r OLD", "--resume OLD"),
        ("codex resume OLD", "resume OLD"),
        ("codex resume --last go", "resume --last"),
    ],
)
def test_without_a_known_conversation_it_is_the_one_that_was_named_or_the_latest(typed, hint):
    agent, *arguments = shlex.split(typed)
    assert shlex.join(CommandLine(agent, arguments).resuming("")) == hint
