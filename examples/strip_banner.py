"""An interceptor of your own. Load it with `interceptors: [examples/strip_banner.py]` in the settings."""

from headroom.proxy.interceptors import register

END_OF_BANNER = "=== end of legal notice ===\n"


class StripBanner:
    """Leaves out the notice that a company's deploy tool prints before its output."""

    name = "strip-banner"

    def matches(self, tool_name, tool_input, tool_output):
        return str(tool_input.get("command", "")).startswith("deploy") and END_OF_BANNER in tool_output

    def transform(self, tool_name, tool_input, tool_output):
        banner, _, output = tool_output.partition(END_OF_BANNER)
        return f"<<{len(banner.splitlines()) + 1} lines omitted: the legal notice>>\n{output}"


register(StripBanner())
