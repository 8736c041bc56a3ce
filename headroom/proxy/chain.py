"""The one chain that runs every rewrite of an output: the user's interceptors, the outline, then the compressors.

It names no compressor. The router offers those whose traits fit, stage by stage, and `cuts.apply` checks each view.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import groupby

from headroom.config import ConfigError, HeadroomConfig, nearest
from headroom.proxy import numbering, references
from headroom.proxy.registry import ToolResultInterceptor, guarded
from headroom.text import tools
from headroom.text.clients import Action, ToolCall
from headroom.transforms import cuts
from headroom.transforms.base import Compressor, Context, Stage
from headroom.transforms.content_router import COMPRESSORS, ContentRouter

_SHORTEST = 400  # characters; no compressor pays for its marker below this


@dataclass(frozen=True, slots=True)
class Rewrite:
    name: str
    text: str
    omits: bool
    built_in: bool = True
    disclosed: str = ""  # the progressive disclosure key that has now fired
    keeps_lines: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """One output, and what is known about it."""

    call: ToolCall
    action: Action
    body: str
    is_error: bool
    request: str
    count_tokens: Callable[[str], int]
    disclosed: Collection[str]  # the progressive disclosure keys that have fired
    keep_fields: Callable[[], frozenset[str]] = frozenset  # asked only where something may be cut
    may_hide: bool = True
    earlier: str = ""  # the body that the same call gave the time before


class Chain:
    def __init__(self, config: HeadroomConfig, interceptors: Iterable[ToolResultInterceptor]) -> None:
        self._interceptors = interceptors
        self._config = config
        self._router = ContentRouter(config)
        from headroom.proxy.interceptors.astgrep import AstGrepReadOutline  # whose package imports this module

        outline = AstGrepReadOutline(config)
        self._outline = [outline] if config.intercept_tool_results or config.profile == "aggressive" else []
        names = [outline.name, references.NAME, numbering.NAME]
        names += [each.name for each in interceptors] + [each.name for each in COMPRESSORS]
        for name in config.disabled_interceptors:
            if name not in names:
                raise ConfigError(
                    f"disabled_interceptors: there is no {name!r}. Did you mean {nearest(name, names)!r}?"
                )

    def enabled(self, name: str) -> bool:
        return name not in self._config.disabled_interceptors

    @property
    def may_hide(self) -> bool:
        return self._config.profile != "lossless"

    def excludes(self, tool_name: str) -> bool:
        if tools.role_of(tool_name) == "headroom":
            return True
        return any(fnmatchcase(tool_name.lower(), pattern.lower()) for pattern in self._config.excluded_tools)

    def disclosure_keys(self, call: ToolCall) -> set[str]:
        every = (*self._interceptors, *self._outline)
        keys = (guarded(each.name, _key, each, call.name, dict(call.input)) for each in every)
        return {key for key in keys if key}

    def run(self, job: Job) -> list[Rewrite]:
        """The rewrites that applied, each made from the one before."""
        done: list[Rewrite] = []
        text = job.body
        for interceptor in (*self._interceptors, *self._outline):
            may_run = job.may_hide and self.may_hide and self.enabled(interceptor.name)
            if may_run and (rewrite := guarded(interceptor.name, self._intercept, interceptor, text, job)):
                done.append(rewrite)
                text = rewrite.text
        if job.action.role == "instructions" or len(text) < _SHORTEST or (done and done[-1].built_in):
            return done
        offered = self._router.route((Stage.CLEAN, Stage.SHAPE, Stage.TRIM), Context(action=job.action))
        if offered:  # for a source file none is, and then its size need not be measured
            done += _compress(offered, text, self._context(job))
        return done

    def finish(self, job: Job, view: str, done: Iterable[Rewrite]) -> list[Rewrite]:
        """The rewrites that follow references and line numbers. `done` is what `run` gave for this job."""
        if not all(rewrite.keeps_lines for rewrite in done):
            return []
        context = Context(action=job.action, may_omit=False)
        return _compress(self._router.route([Stage.FINISH], context), view, context)

    def _context(self, job: Job) -> Context:
        may_omit = job.may_hide and self.may_hide
        is_small = cuts.is_small(job.body)
        return Context(
            action=job.action,
            tool_input=job.call.input,
            request=job.request,
            earlier=job.earlier,
            is_error=job.is_error,
            keep_fields=job.keep_fields() if may_omit and not is_small else frozenset(),
            may_omit=may_omit,
            is_small=is_small,
            prose_model=self._config.prose_model,
        )

    def _intercept(self, interceptor: ToolResultInterceptor, text: str, job: Job) -> Rewrite | None:
        name = job.call.name
        arguments = dict(job.call.input)
        if not interceptor.matches(name, arguments, text):
            return None
        key = _key(interceptor, name, arguments)
        if key in job.disclosed:
            return None
        built_in = interceptor in self._outline
        request = {"request": job.request} if built_in else {}
        view = interceptor.transform(name, arguments, text, **request)
        if not isinstance(view, str | None):
            raise TypeError("transform() returns a string or None")
        if view is None or job.count_tokens(view) >= job.count_tokens(text):
            return None
        return Rewrite(interceptor.name, view, True, built_in, key)


def _compress(offered: list[Compressor], text: str, context: Context) -> list[Rewrite]:
    done = []
    for stage, group in groupby(offered, key=lambda each: each.stage):
        rivals = list(group)
        if rewrite := _first_rewrite(rivals, text, context):
            done.append(rewrite)
            text = rewrite.text
        # The run before is cleaned alike, or each of its lines would seem to have changed.
        if rewrite and stage is Stage.CLEAN and (before := _first_rewrite(rivals, context.earlier, context)):
            context = replace(context, earlier=before.text)
    return done


def _first_rewrite(rivals: list[Compressor], text: str, context: Context) -> Rewrite | None:
    for each in rivals:
        view = guarded(each.name, cuts.apply, each, text, context)
        if view and view.text != text:
            return Rewrite(each.name, view.text, view.omits, keeps_lines=each.keeps_lines)
    return None


def _key(interceptor: ToolResultInterceptor, tool_name: str, tool_input: dict[str, object]) -> str:
    method = getattr(interceptor, "progressive_disclosure_key", None)
    key = method(tool_name, tool_input) if method else None
    return "" if key is None else f"{interceptor.name} {key}"
