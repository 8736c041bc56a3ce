import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headroom.transforms.code_compressor import CodeCompressor
from tests.transforms.seen import context

GAP = re.compile(r"<<(\d+) lines? omitted: lines? (\d+)(?:-(\d+))?>>")
NAMES = ("load_crates", "stack_crates", "ship_crates")

# suffix: what stands before the definitions, one definition, what stands after them
SHAPES = {
    "py": ("class Depot:\n", "  @traced\n  async def NAME(\n    self,\n  ):\nBODY\n", ""),
    "js": ("", "export const NAME = async (total) => {\nBODY};\n", ""),
    "ts": ("export class Depot {\n", "  public NAME(total: number): void {\nBODY  }\n", "}\n"),
    "tsx": ("", "export function NAME({ total }: Props) {\nBODY}\n", ""),
    "go": ("package depot\n", "func (d *Depot) NAME(total int) {\nBODY}\n", ""),
    "rs": ("impl<T> Depot<T> {\n", "  #[inline]\n  pub fn NAME(&self) -> u8\n  where T: Copy,\n  {\nBODY  }\n", "}\n"),
    "java": ("public class Depot {\n", "  @Override\n  public void NAME(int total) {\nBODY  }\n", "}\n"),
    "c": ("#include <stdio.h>\n", "static char *NAME(int total)\n{\nBODY}\n", ""),
    "cpp": ("namespace yard {\n", "template <class T>\nconst T &Depot<T>::NAME(int total) const {\nBODY}\n", "}\n"),
    "cs": ("namespace Yard;\npublic class Depot\n{\n", "  public void NAME(int total)\n  {\nBODY  }\n", "}\n"),
    "rb": ("class Depot\n", "  def self.NAME(total,\n      shelf)\nBODY  end\n", "end\n"),
}


def body(name):
    return "".join(f'    weigh_{name}(total, "größe 雪 {n}");\n' for n in range(4))


def source(suffix, names=NAMES):
    before, definition, after = SHAPES[suffix]
    return before + "".join(definition.replace("NAME", name).replace("BODY", body(name)) for name in names) + after


def outline(text, path="", **fields):
    view = CodeCompressor().compress(text, context(path=path, **fields))
    return view and view.text


def rebuilt(view, text):
    def lines(gap):
        omitted = text.split("\n")[int(gap[2]) - 1 : int(gap[3] or gap[2])]
        assert len(omitted) == int(gap[1])
        return "\n".join(omitted)

    return GAP.sub(lines, view)


@pytest.mark.parametrize("suffix", SHAPES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["lf", "windows"])
def test_only_bodies_are_left_out(suffix, saved):
    text = saved(source(suffix))
    view = outline(text, f"depot.{suffix}")
    assert [count for count, *_ in GAP.findall(view)] == ["4"] * 3
    assert "weigh_" not in view
    assert rebuilt(view, text) == text


@pytest.mark.parametrize("suffix", SHAPES)
def test_body_that_the_request_mentions_stays(suffix):
    view = outline(source(suffix), f"depot.{suffix}", request="请修复stack_crates的错误")
    assert body("stack_crates") in view
    assert len(GAP.findall(view)) == 2


@pytest.mark.parametrize("suffix", SHAPES)
def test_language_of_a_nameless_text_is_found(suffix):
    assert outline(source(suffix)) == outline(source(suffix), f"depot.{suffix}")


def test_naming_a_class_keeps_it_but_naming_its_file_does_not():
    assert outline(source("java"), "Depot.java", request="Fix Depot.") is None
    assert len(GAP.findall(outline(source("java"), "Depot.java", request="Read Depot.java."))) == 3


def test_first_docstring_line_stays():
    text = "".join(f'def {name}():\n    """\n    Does {name}.\n\n    More.\n    """\n{body(name)}' for name in NAMES)
    assert outline(text, "a.py").startswith(
        'def load_crates():\n    """\n    Does load_crates.\n<<7 lines omitted: lines 4-10>>\ndef'
    )


def test_long_comment_above_a_definition_keeps_its_first_words_and_its_end():
    comment = "/**\n * Loads.\n" + " * It takes a good while to explain the rest of it.\n" * 3 + " */\n"
    view = outline(comment + source("js"), "a.js")
    assert view.startswith("/**\n * Loads.\n<<3 lines omitted: lines 3-5>>\n */\nexport const load_crates")


def test_module_wrapper_is_outlined_from_inside():
    view = outline(f"(function () {{\n{source('js').replace('export ', '')}}})();\n", "a.js")
    assert all(name in view for name in NAMES)
    assert "weigh_" not in view


def test_function_with_a_syntax_error_stays():
    view = outline(source("go").replace('weigh_ship_crates(total, "größe 雪 2")', "weigh ) @ total"), "a.go")
    assert "weigh ) @ total" in view
    assert "weigh_load_crates" not in view


def test_what_cannot_or_may_not_be_outlined_stays_whole():
    assert outline(source("c", NAMES[:2]), "a.c") is None
    assert outline(source("c"), "a.sql") is None
    assert outline(source("c"), "a.c", may_omit=False) is None
    assert outline("let us begin with a plain sentence, which is no code.\n" * 40) is None
    assert outline("(function(){\n" * 500 + body("x") + "})();\n" * 500, "a.js") is None
    assert outline("function a(){" * 5_000, "a.js") is None


@given(st.sampled_from(sorted(SHAPES)), st.integers(0, 900), st.integers(0, 60), st.text("{}\"'\n\r #/*\ud83d\0é"))
def test_damaged_source_can_still_be_rebuilt(suffix, position, removed, inserted):
    text = source(suffix, NAMES * 2)
    text = text[:position] + inserted + text[position + removed :]
    assert rebuilt(outline(text, f"a.{suffix}") or text, text) == text
