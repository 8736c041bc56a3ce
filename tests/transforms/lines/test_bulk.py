from headroom.transforms.base import Context
from headroom.transforms.lines.bulk import BulkFiles

VENDORED = "\n".join(f"./node_modules/pkg{number % 7}/{'x' * number}.js" for number in range(80))


def test_numbered_files_fold_and_the_odd_ones_stay():
    lines = [f"\tmodified:   shots/frame_{number:03}.png" for number in range(100)]
    lines[40], lines[60] = "\tdeleted:    shots/frame_040.png", "\tmodified:   shots/cover.png"
    view = BulkFiles().compress("\n".join(lines), Context(request="Did frame_077 change?")).text.split("\n")
    assert view[:4] == [*lines[:2], "<<38 lines omitted: modified: numbered .png files in shots/>>", lines[40]]
    assert {lines[60], lines[77], lines[99]} <= set(view)


def test_files_with_names_of_their_own_stay():
    assert BulkFiles().compress("\n".join(f"db/{n:04}_{'x' * n}.sql" for n in range(90)), Context()) is None


def test_a_folder_that_a_tool_fills_folds_unless_the_call_names_it():
    assert "76 lines omitted: entries in ./node_modules/" in BulkFiles().compress(VENDORED, Context()).text
    assert BulkFiles().compress(VENDORED, Context(command="find node_modules")) is None


def test_nothing_is_left_out_where_it_cannot_be_retrieved():
    assert BulkFiles().compress(VENDORED, Context(may_omit=False)) is None
