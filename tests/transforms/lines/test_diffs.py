from headroom.transforms.base import Context
from headroom.transforms.lines.diffs import Diffs


def diff(path, body):
    old, new = (sum(line[0] in f" {sign}" for line in body) for sign in "-+")
    header = [f"diff --git a/{path} b/{path}", "index 1a2b..3c4d 100644", f"--- a/{path}", f"+++ b/{path}"]
    return "\n".join([*header, f"@@ -1,{old} +1,{new} @@", *body]) + "\n"


def bump(name):
    versions = ['-  "version": "1.0.0",', f'-  "integrity": "sha512-{"Qx" * 40}",']
    versions += ['+  "version": "1.1.0",', f'+  "integrity": "sha512-{"Zy" * 40}",']
    return [f' "node_modules/{name}": {{', *versions, '   "license": "MIT"', " },"]


def shown(text, **context):
    view = Diffs().compress(text, Context(**context))
    return view.text if view else text


def test_source_hunks_stay_exact_and_the_dropped_headers_are_counted():
    body = [" keep", *(f"+\tadded({number})" for number in range(300)), "--- a/garden/tools.py", "-gone"]
    first, *rest = shown(diff("garden/tools.py", body)).splitlines()
    assert first.startswith("<<3 lines omitted")
    assert rest == ["diff --git a/garden/tools.py b/garden/tools.py", "@@ -1,3 +1,301 @@", *body]


def test_a_lock_file_keeps_names_and_versions_without_checksums():
    view = shown(diff("package-lock.json", bump("rake") + bump("spade")))
    assert ' "node_modules/spade": {\n-  "version": "1.0.0",' in view
    assert view.count('+  "version": "1.1.0",') == 2
    assert "sha512" not in view


def test_a_lock_file_that_the_command_names_stays():
    assert shown(diff("package-lock.json", bump("rake")), command="git diff package-lock.json").count("sha512") == 2


def test_a_generated_file_folds_and_what_follows_it_stays():
    generated = diff("api.pb.go", [f"+var field{number} = {number}" for number in range(90)] + ["-var old = 1"])
    view = shown(generated + "- a note after the diff\n" + diff("main.go", ["+run()"]))
    assert "90 added to this generated file; 1 removed>>\n- a note after the diff\n" in view
    assert "+run()" in view


def test_an_author_is_shown_whenever_it_changes():
    authors = ["Ann"] * 10 + ["Bo", "Ann"]
    view = shown("".join(f"commit {n:040}\nAuthor: {name}\n\n    Change {n}\n\n" for n, name in enumerate(authors)))
    assert view.startswith("<<9 Author lines omitted")
    assert [line[8:] for line in view.splitlines() if line.startswith("Author: ")] == ["Ann", "Bo", "Ann"]


def test_nothing_is_left_out_where_it_cannot_be_retrieved():
    assert Diffs().compress(diff("package-lock.json", bump("rake")), Context(may_omit=False)) is None
