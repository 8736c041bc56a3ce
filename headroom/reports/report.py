"""What a command hands to the terminal, the page or JSON."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headroom.cache.journal import Shortened
from headroom.jsontext import Json
from headroom.reports.savings import Savings
from headroom.reports.tables import Table

if TYPE_CHECKING:  # it loads the whole pipeline
    from headroom.ccr.comparison import Comparison


@dataclass(frozen=True)
class Report:
    savings: Savings
    find: Callable[[Shortened], "Comparison | None"]  # a result's texts, for the page
    scope: str = ""  # such as "since 2026-12-31 00:00"; a comma and the headline follow it
    leading: Sequence[Table] = ()  # to put first
    remarks: Sequence[str] = ()
    next_step: str = ""
    data: Json = field(default_factory=dict)  # more fields for the JSON
