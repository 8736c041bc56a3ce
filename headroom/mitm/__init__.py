"""The mitmproxy addon. No other package imports mitmproxy."""
