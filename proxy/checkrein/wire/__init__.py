"""The wire protocols, as small views over the original JSON.

A *dialect* is one protocol. Its `Request` shows a request as a `Prompt` and writes edits back. Its `Reader` follows a
reply one *frame* at a time: an SSE event, an element of a streamed array, or a whole JSON body. The `Gate` drives a
reader, passes text on and holds calls back.
"""
