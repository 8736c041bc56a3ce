"""The four APIs, as the stand-in provider and the agents speak them."""

from tests.rig.formats.anthropic import Anthropic
from tests.rig.formats.chat import Chat
from tests.rig.formats.gemini import Gemini
from tests.rig.formats.responses import Responses

FORMATS = ANTHROPIC, CHAT, RESPONSES, GEMINI = Anthropic(), Chat(), Responses(), Gemini()
