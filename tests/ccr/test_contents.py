import pytest

from headroom import providers
from headroom.ccr import contents
from headroom.text.clients import ToolCall
from tests.rig import FORMATS


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("pytest tests/test_cart.py -q", "pytest tests/test_cart.py"),
        ("cd /home/ana/shop && git diff HEAD~1 | head -50", "git diff HEAD~1 | head"),
        ("grep -rn 'def total' src/", "grep … src/"),
        ("echo '== cart'; cat -n src/cart.py", "src/cart.py"),
        ("API_KEY=hunter2 make deploy", "make deploy"),
        ("mysql -u root -p hunter2 shop", "mysql … shop"),
        ("deploy --token hunter2/hunter2 site", "deploy … site"),
        ('curl -H "Authorization: Bearer hunter2" https://ana:hunter2@example.com/?key=hunter2', "curl"),
        ("echo ghp_16C7e42F292c6912E7710c838347Ae178B4a | gh auth login", "echo … | gh auth login"),
        ("python - <<EOF\npassword = hunter2\nEOF", "python"),
        ("echo 'never closed hunter2", "echo"),
    ],
)
def test_a_command_is_named_without_what_may_be_secret(command, name):
    assert contents.name_of(ToolCall("id", "Bash", {"command": command})) == name


def test_other_results_are_named_by_their_file_or_not_at_all():
    assert contents.name_of(ToolCall("id", "Read", {"file_path": "/shop/cart.py"})) == "/shop/cart.py"
    assert contents.name_of(ToolCall("id", "mcp__mail__send", {"body": "private"})) == ""


@pytest.mark.parametrize(
    "statement",
    [
        "# Environment\n - Primary working directory: /home/ana/my shop\n - Platform: linux",
        "<environment_context>\n  <cwd>/home/ana/my shop</cwd>\n  <shell>bash</shell>",
        "- **Workspace Directories:**\n  - /home/ana/my shop\n",
        "I'm currently working in the directory: /home/ana/my shop\r\nHere is its structure",
        "The working directory is /home/ana/my shop. Be brief.",
        "<cwd>/home/ana/my shop</cwd> Working directory: /tmp",
    ],
)
@pytest.mark.parametrize("form", FORMATS, ids=repr)
def test_the_project_is_the_stated_working_directory(form, statement):
    wire = providers.endpoint_of(form.url(False)).wire
    assert contents.project_of(wire, form.request([form.user(statement)], (), False)) == "/home/ana/my shop"
    assert contents.project_of(wire, form.request([form.user("Hello.")], (), False)) == ""


@pytest.mark.parametrize("form", FORMATS, ids=repr)
def test_each_format_gives_its_tools_sizes_with_a_servers_tools_as_one(form):
    wire = providers.endpoint_of(form.url(False)).wire
    request = form.request([form.user("Hello.")], ("Bash",), False)
    for name in ("mcp__git_hub__open", "mcp__git_hub__close", "headroom_retrieve"):
        wire.declare(request, wire.tool(name, " word" * 1_000, {"type": "object"}))
    sizes = contents.tool_sizes(wire, request)
    assert sizes == {"Bash": pytest.approx(40, abs=39), "mcp__git_hub": pytest.approx(2_050, abs=50)}
