"""What a forked proxy finds loaded already. It stands outside the rig, since importing that would load much more."""

import genai_prices.data  # noqa: F401
import mitmproxy.tools.dump
import mitmproxy.tools.main  # noqa: F401

from headroom import tokens

tokens.count("")  # loads the vocabulary
