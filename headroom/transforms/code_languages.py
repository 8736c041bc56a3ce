"""The languages that can be outlined: their file names, their look, and their kinds of syntax node."""

import re
from dataclasses import dataclass
from pathlib import PureWindowsPath


@dataclass(frozen=True)
class Language:
    grammar: str  # ast-grep's name for it
    suffixes: str
    functions: str  # nodes whose body may be left out
    types: str  # other definitions
    look: str  # how a typical line starts

    @property
    def comments(self) -> str:
        return "line_comment block_comment" if self.grammar in ("rust", "java") else "comment"


_JS_FUNCTIONS = (
    "function_declaration generator_function_declaration method_definition arrow_function function_expression"
)
_TS_TYPES = "class_declaration abstract_class_declaration interface_declaration enum_declaration type_alias_declaration"
_TS_LOOK = r"export \w|(?:async )?(?:function|const|let|interface) \w|import .* from |\w[\w ]*\(.*\): \w.*\{"
_C_TYPES = "struct_specifier enum_specifier union_specifier"
_DECLARED_TYPES = "class_declaration interface_declaration enum_declaration record_declaration"
_MEMBER_LOOK = r"(?:public|private|protected) \w"

LANGUAGES = (
    Language(
        "python",
        ".py .pyi .pyw",
        "function_definition",
        "class_definition",
        r"(?:async )?def \w+\(|from \S+ import ",
    ),
    Language("javascript", ".js .jsx .mjs .cjs", _JS_FUNCTIONS, "class_declaration", _TS_LOOK),
    Language("typescript", ".ts .mts .cts", _JS_FUNCTIONS, _TS_TYPES, _TS_LOOK),
    Language("tsx", ".tsx", _JS_FUNCTIONS, _TS_TYPES, _TS_LOOK),
    Language("go", ".go", "function_declaration method_declaration func_literal", "type_spec", r"func [\w(]"),
    Language("rust", ".rs", "function_item", "struct_item enum_item trait_item impl_item", r"(?:pub\S* |async )*fn \w"),
    Language("java", ".java", "method_declaration constructor_declaration", _DECLARED_TYPES, _MEMBER_LOOK),
    Language(
        "csharp",
        ".cs",
        "method_declaration constructor_declaration destructor_declaration operator_declaration "
        "local_function_statement accessor_declaration",
        f"{_DECLARED_TYPES} struct_declaration",
        rf"{_MEMBER_LOOK}|using System",
    ),
    Language("c", ".c", "function_definition", _C_TYPES, r"#include |(?:static|void|int) [\w *]+\("),
    Language(
        "cpp",
        ".cpp .cc .cxx .c++ .h .hh .hpp .hxx",
        "function_definition",
        f"{_C_TYPES} class_specifier",
        r"#include |template ?<|namespace \w|(?:static|void|int) [\w *:]+\(",
    ),
    Language("ruby", ".rb .rake", "method singleton_method", "class module", r"def [\w.]+|end\b"),
)

_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes.split()}
_SAMPLE_LINES = 400
_GUESSES = 3


def of_file(path: str) -> Language | None:
    return _BY_SUFFIX.get(PureWindowsPath(path).suffix.lower())  # it takes either kind of slash


def guesses(lines: list[str]) -> list[Language]:
    """The languages that a nameless text looks like, likeliest first."""
    starts = [line[:200].lstrip() for line in lines[:_SAMPLE_LINES]]
    votes = {language: sum(map(bool, map(re.compile(language.look).match, starts))) for language in LANGUAGES}
    return sorted(filter(votes.get, votes), key=lambda language: -votes[language])[:_GUESSES]
