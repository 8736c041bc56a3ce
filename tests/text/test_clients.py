import pytest

from headroom.text.clients import ToolCall, describe, describe_each, only_reads


def action(name, **arguments):
    return describe(ToolCall("1", name, arguments))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Read", {"file_path": "src/a.py"}),
        ("read", {"filePath": "src/a.py"}),
        ("read_file", {"absolute_path": "src/a.py"}),
        ("view", {"path": "src/a.py"}),
        ("str_replace_editor", {"command": "view", "path": "src/a.py"}),
        ("Bash", {"command": "cd /repo && cat -n 'src/a.py' 2>/dev/null"}),
        ("shell", {"command": ["bash", "-lc", "nl -ba src/a.py"]}),
        ("exec", {"input": 'text(await tools.exec_command({cmd: "cat src/a.py"}))'}),
        ("exec", {"input": 'for (const cmd of ["cat src/a.py"]) text(await tools.exec_command({cmd}))'}),
        ("exec", {"code": 'text(await tools.exec_command({cmd: "cat src/a.py"}))'}),
        ("run_shell_command", {"command": "cat src/a.py"}),
    ],
)
def test_whole_read_looks_the_same_from_every_client(name, arguments):
    found = action(name, **arguments)
    assert (found.path, found.ranged) == ("src/a.py", False)


@pytest.mark.parametrize(
    "command", ["sed -n '10,20p' a.py", "head -n 5 a.py", "nl -ba a.py | sed -n '1,9p'", "awk 'NR<9 {print}' a.py"]
)
def test_part_of_a_file_is_a_ranged_read(command):
    found = action("Bash", command=command)
    assert (found.path, found.ranged) == ("a.py", True)


@pytest.mark.parametrize(
    "command", ["cat a.py | wc -l", "cat a.py > b.py", "sed -i 's/a/b/' a.py", "cat > a.py <<'EOF'\ncat b.py\nEOF", ""]
)
def test_command_that_prints_no_file_reads_none(command):
    assert action("Bash", command=command).reads == ()


def test_compound_command_is_no_single_files_content():
    found = action("Bash", command="cat a.py; make test")
    assert (found.path, found.reads) == ("", ("a.py",))


def test_patch_names_the_files_that_it_edits():
    assert action("apply_patch", input="*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n").edits == ("a.py",)


def test_each_output_of_a_script_has_its_own_command():
    script = "await Promise.all([tools.exec_command({cmd: 'cat a.py'}), tools.exec_command({cmd: `make`})])"
    call = ToolCall("1", "exec", {"input": script})
    assert [each.path for each in describe_each(call, 2)] == ["a.py", ""]
    assert [each.reads for each in describe_each(call, 3)] == [("a.py",)] * 3


def test_only_known_readers_are_trusted_not_to_write():
    assert all(map(only_reads, ["Read", "Grep", "list_directory", "mcp__headroom__headroom_retrieve"]))
    assert not any(map(only_reads, ["Bash", "Edit", "str_replace_editor", "mcp__notes__read_and_save"]))


@pytest.mark.parametrize(
    "name",
    [
        *("Skill", "ExitPlanMode", "AskUserQuestion", "Agent", "wait_agent", "request_user_input", "invoke_agent"),
        *(
            "question",
            "read_agent",
            "mcp__serena__initial_instructions",
            "mcp__kb__read_memory",
            "docs_getSkillContent",
        ),
        *("mcp__team__get_rules_for_file", "mcp__chat__ask_human"),
    ],
)
def test_tools_that_instruct_are_known_by_name(name):
    assert action(name).role == "instructions"


@pytest.mark.parametrize(
    "name", ["get_memory_usage", "mcp__aws__list_firewall_rules", "mcp__db__explain_plan", "mcp__ci__get_agent_logs"]
)
def test_data_about_such_things_is_no_instruction(name):
    assert action(name).role == "other"


def test_skill_that_is_read_as_a_file_instructs():
    assert action("exec_command", cmd="sed -n '1,200p' ~/.codex/skills/pdf/SKILL.md").role == "instructions"


def test_command_too_long_to_parse_may_show_any_file():
    assert action("Bash", command="a|" * 10_000).files == ("*.*",)


def test_script_that_calls_an_mcp_tool_takes_its_role():
    assert action("exec", input="text(await tools.mcp__team__load_skill({name: 1}))").role == "instructions"
    assert action("exec", input="text(await tools.mcp__disk__read_file({path: p}))").files == ("*.*",)
