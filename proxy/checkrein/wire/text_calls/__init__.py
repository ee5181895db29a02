"""Calls that a model writes as text or code. This package knows no dialect: strings go in, calls and strings come out.

A *format* is data, a `TextFormat`, and belongs to a *family*, for which a `Syntax` finds the calls. `recognise` finds
the formats that a request asks for, and returns them with its tool list as a `TextProtocol`. A client's parser is
seldom known, so every *reading* that a lenient one might take is returned: the likeliest as calls, and the rest as
alternative readings.
"""

from checkrein.wire.text_calls.hints import seems_to_act
from checkrein.wire.text_calls.markers import Watcher
from checkrein.wire.text_calls.protocol import Reading, TextProtocol
from checkrein.wire.text_calls.recognition import recognise
from checkrein.wire.text_calls.syntax import TextTool
from checkrein.wire.text_calls.transcripts import QuotedStep, Span

__all__ = ["QuotedStep", "Reading", "Span", "TextProtocol", "TextTool", "Watcher", "recognise", "seems_to_act"]
