"""The requests and replies of a *text agent*, whose model writes calls as text and gets results as user text.

`wire/text_calls` knows the formats, and each dialect knows where its texts are. This package puts the two together, so
that the rest of the proxy sees calls and results like any others.
"""
