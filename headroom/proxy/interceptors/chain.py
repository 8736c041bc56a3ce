"""Runs one output through the user's interceptors and then the built-in compressors."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from headroom.config import ConfigError, HeadroomConfig, nearest
from headroom.proxy import clients, mixed, numbering, references, shell
from headroom.proxy.clients import Action
from headroom.proxy.folders import Folders
from headroom.proxy.history import ToolCall
from headroom.proxy.interceptors import loading
from headroom.proxy.interceptors.registry import INTERCEPTORS, ToolResultInterceptor, guarded
from headroom.transforms import calls
from headroom.transforms.base import Compressor, Context, View
from headroom.transforms.content_router import COMPRESSORS, ContentRouter

_OUTLINE = "ast-grep"
_OF_LINES = ("terminal", "logs", "search", "listings")  # views that are still a command's lines, not data


@dataclass(frozen=True, slots=True)
class Rewrite:
    name: str
    text: str
    omits: bool
    built_in: bool = True
    disclosed: str = ""  # the progressive disclosure key that has now fired


@dataclass(frozen=True, slots=True)
class Job:
    """One output, and what is known about it."""

    body: str
    action: Action
    context: Context
    count_tokens: Callable[[str], int]
    disclosed: Collection[str] = field(default_factory=frozenset)
    may_intercept: bool = True  # whether what a user's interceptor hides can be had again


class Chain:
    def __init__(self, config: HeadroomConfig) -> None:
        loading.load(config.interceptors)
        self._config = config
        self._router = ContentRouter(config.prose_model)
        self._outline: list[ToolResultInterceptor] = []
        if config.intercept_tool_results or config.profile == "aggressive":
            from headroom.proxy.interceptors.astgrep import AstGrepReadOutline

            self._outline.append(AstGrepReadOutline(config))
        names = [
            _OUTLINE,
            Folders.name,
            references.NAME,
            numbering.NAME,
            *(each.name for each in (*INTERCEPTORS, *COMPRESSORS)),
        ]
        for name in config.disabled_interceptors:
            if name not in names:
                raise ConfigError(
                    f"disabled_interceptors: there is no {name!r}. Did you mean {nearest(name, names)!r}?"
                )

    @property
    def outlines(self) -> bool:
        return bool(self._outline)

    def enabled(self, name: str) -> bool:
        return name not in self._config.disabled_interceptors

    def excludes(self, tool_name: str) -> bool:
        patterns = self._config.excluded_tools
        return clients.role_of(tool_name) == "headroom" or any(fnmatchcase(tool_name, each) for each in patterns)

    def disclosure_keys(self, call: ToolCall) -> set[str]:
        keys = (guarded(each.name, _key, each, call.name, dict(call.input)) for each in (*INTERCEPTORS, *self._outline))
        return {key for key in keys if key}

    def run(self, job: Job) -> list[Rewrite]:
        """The rewrites that applied, each made from the one before."""
        done: list[Rewrite] = []
        users = tuple(INTERCEPTORS) if job.may_intercept else ()
        for interceptor in (*users, *(self._outline if job.context.may_omit else ())):
            text = done[-1].text if done else job.body
            if self.enabled(interceptor.name) and (
                rewrite := guarded(interceptor.name, self._intercept, interceptor, text, job)
            ):
                done.append(rewrite)
        if job.action.role != "instructions" and not (done and done[-1].built_in):
            done += self._compress(done[-1].text if done else job.body, job)
        return done

    def _intercept(self, interceptor: ToolResultInterceptor, text: str, job: Job) -> Rewrite | None:
        name, arguments = job.context.tool_name, dict(job.context.tool_input)
        key = _key(interceptor, name, arguments)
        if key in job.disclosed or not interceptor.matches(name, arguments, text):
            return None
        built_in = interceptor in self._outline
        request = {"request": job.context.request} if built_in else {}
        view = interceptor.transform(name, arguments, text, **request)
        if not isinstance(view, str | None):
            raise TypeError("transform() returns a string or None")
        if view is None or job.count_tokens(view) >= job.count_tokens(text):
            return None
        return Rewrite(interceptor.name, view, True, built_in, key)

    def _compress(self, text: str, job: Job) -> list[Rewrite]:
        action, context = job.action, job.context
        done = self._route(text, context)
        if not done and (stretches := mixed.split(text, action)):
            return self._compress_stretches(stretches, job)
        text = done[-1].text if done else text
        prints_paths = action.role in ("shell", "search") and not action.reads and "\n@@ " not in text
        if prints_paths and all(rewrite.name in _OF_LINES for rewrite in done) and not calls.describe(context).files:
            among_source = action.role == "search" or shell.parse(action.command).searches
            done += self._apply([Folders(among_source)], text, context)
        return done

    def _compress_stretches(self, stretches: list[tuple[str, bool]], job: Job) -> list[Rewrite]:
        context = replace(job.context, command=shell.parse(job.action.command).other_commands)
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
                done.append(Rewrite(compressor.name, text, view.omits))
        return done


def _key(interceptor: ToolResultInterceptor, tool_name: str, tool_input: dict[str, object]) -> str:
    method = getattr(interceptor, "progressive_disclosure_key", None)
    key = method(tool_name, tool_input) if method else None
    return "" if key is None else f"{interceptor.name} {key}"
