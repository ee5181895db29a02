"""A scripted model provider that is as strict about history as the real ones.

It shares no code with checkrein, so that it can bear witness to what checkrein sends.
"""

from .provider import Provider
from .script import Pause, Raw, call, text, thinking

__all__ = ["Pause", "Provider", "Raw", "call", "text", "thinking"]
