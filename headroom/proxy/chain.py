"""Runs one output through the user's interceptors and then the built-in compressors."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from headroom.config import ConfigError, HeadroomConfig, nearest
from headroom.proxy import mixed, numbering, references
from headroom.proxy.registry import ToolResultInterceptor, guarded
from headroom.text import shell, tools
from headroom.text.clients import Action, ToolCall
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.content_router import COMPRESSORS, ContentRouter
from headroom.transforms.lines.folders import Folders

_OUTLINE = "ast-grep"
_SHORTEST_CUT = 1_000  # characters


@dataclass(frozen=True, slots=True)
class Rewrite:
    name: str
    text: str
    omits: bool
    built_in: bool = True
    disclosed: str = ""  # the progressive disclosure key that has now fired
    keeps_lines: bool = False
    in_place: bool = False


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
        self._router = ContentRouter(config.prose_model)
        self._outline: list[ToolResultInterceptor] = []
        if config.intercept_tool_results or config.profile == "aggressive":
            from headroom.proxy.interceptors.astgrep import AstGrepReadOutline

            self._outline.append(AstGrepReadOutline(config))
        names = [_OUTLINE, Folders.name, references.NAME, numbering.NAME]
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
        may_hide = job.may_hide and self.may_hide
        done: list[Rewrite] = []
        for interceptor in (*self._interceptors, *self._outline) if may_hide else ():
            text = done[-1].text if done else job.body
            if self.enabled(interceptor.name) and (
                rewrite := guarded(interceptor.name, self._intercept, interceptor, text, job)
            ):
                done.append(rewrite)
        if job.action.role == "instructions" or (done and done[-1].built_in):
            return done
        may_omit = may_hide and len(job.body) >= _SHORTEST_CUT
        context = Context(
            tool_name=job.call.name,
            tool_input=job.call.input,
            command=job.action.command,
            path=job.action.path or job.action.searched,
            request=job.request,
            earlier=job.earlier,
            is_error=job.is_error,
            keep_fields=job.keep_fields() if may_omit else frozenset(),
            profile=self._config.profile,
            may_omit=may_omit,
        )
        return done + self._compress(done[-1].text if done else job.body, job.action, context)

    def finish(self, job: Job, view: str, done: Iterable[Rewrite]) -> list[Rewrite]:
        """The rewrites that follow references and line numbers. `done` is what `run` gave for this job."""
        action = job.action
        if action.role not in ("shell", "search") or not all(rewrite.keeps_lines for rewrite in done):
            return []
        context = Context(tool_name=job.call.name, command=action.command, path=action.path or action.searched)
        return self._apply([Folders()], view, context)

    def _intercept(self, interceptor: ToolResultInterceptor, text: str, job: Job) -> Rewrite | None:
        name, arguments = job.call.name, dict(job.call.input)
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

    def _compress(self, text: str, action: Action, context: Context) -> list[Rewrite]:
        done = self._route(text, context)
        if not done and (stretches := mixed.split(text, action)):
            return self._compress_stretches(stretches, context)
        return done

    def _compress_stretches(self, stretches: list[tuple[str, bool]], context: Context) -> list[Rewrite]:
        context = replace(context, command=shell.parse(context.command).other_commands)
        each = [self._route(text, context) if is_other else [] for text, is_other in stretches]
        view = "\n".join(done[-1].text if done else text for done, (text, _) in zip(each, stretches, strict=True))
        return [replace(rewrite, text=view) for done in each for rewrite in done]

    def _route(self, text: str, context: Context) -> list[Rewrite]:
        return self._apply(guarded("router", self._router.route, text, context) or (), text, context)

    def _apply(self, compressors: Iterable[Compressor], text: str, context: Context) -> list[Rewrite]:
        done = []
        for compressor in compressors:
            if not self.enabled(compressor.name):
                continue
            view: View | None = guarded(compressor.name, compressor.compress, text, context)
            if view and view.text != text and (context.may_omit or not view.omits):
                text = view.text
                done.append(
                    Rewrite(
                        compressor.name,
                        text,
                        view.omits,
                        keeps_lines=compressor.keeps_lines,
                        in_place=compressor.in_place,
                    )
                )
        return done


def _key(interceptor: ToolResultInterceptor, tool_name: str, tool_input: dict[str, object]) -> str:
    method = getattr(interceptor, "progressive_disclosure_key", None)
    key = method(tool_name, tool_input) if method else None
    return "" if key is None else f"{interceptor.name} {key}"
