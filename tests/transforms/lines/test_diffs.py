from tests.transforms.seen import NAMES, folded, seen


def diff(path, body):
    old, new = (sum(line[0] in f" {sign}" for line in body) for sign in "-+")
    header = [f"diff --git a/{path} b/{path}", "index 1a2b..3c4d 100644", f"--- a/{path}", f"+++ b/{path}"]
    return [*header, f"@@ -1,{old} +1,{new} @@", *body]


def bumps(names):
    lines = []
    for name in names:
        lines.append(f' "node_modules/{name}": {{')
        for sign, version, checksum in (("-", "1.0.0", "Qx7K" * 21), ("+", "1.1.0", "Z3y+" * 21)):
            lines.append(f'{sign}  "version": "{version}",')
            lines.append(f'{sign}  "resolved": "https://example.com/{name}-{version}.tgz",')
            lines.append(f'{sign}  "integrity": "sha512-{checksum}==",')
    return diff("package-lock.json", lines)


def test_hunks_and_headers_of_source_stay_exact():
    body = [" keep", *(f"+\tadded item {number}" for number in range(300)), "--- a/garden/tools.py", "-gone"]
    text = "\n".join(line for name in NAMES[:9] for line in diff(f"garden/{name}.py", body))
    assert seen(text, "git diff") == text


def test_a_lock_file_loses_its_checksums_and_no_word():
    view = folded(bumps(NAMES[:16]), "git diff")
    assert view.count("sha512") == 1
    assert view.count("https://") == view.count('"version"') == 32


def test_a_large_lock_file_keeps_names_and_versions():
    view = folded(bumps(NAMES * 3), "git diff")
    assert view.startswith("<<a sample")
    assert view.count('+  "version": "1.1.0",') == view.count("node_modules/") == 96
    assert view.count("https://") == 1


def test_a_lock_file_that_the_command_names_stays():
    text = "\n".join(bumps(NAMES))
    assert seen(text, "git diff package-lock.json") == text


def test_a_generated_file_folds_in_a_large_diff_and_what_follows_it_stays():
    generated = diff("api.pb.go", [f"+var field{number} = {number}" for number in range(1500)])
    view = folded([*generated, "- a note after the diff", *diff("main.go", ["+run()"])], "git diff")
    assert "+++ b/api.pb.go\n<<1501 lines omitted: changes to this generated file>>\n- a note after the diff\n" in view
    assert "+run()" in view
