"""One module per wire protocol, each with the same functions.

Reading a request: `history`, `previous_id`, `is_stored`, `is_streamed`.
Writing a reply: `document` (unstreamed), `stream`, `error`; `produced` reads a document back as history.
"""

from . import chat, converse, gemini, interactions, invoke, messages, ollama, responses

PATH_ENDINGS = {
    "/chat/completions": chat,
    "/responses": responses,
    "/responses/compact": responses,
    "/messages": messages,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
    "/invoke": invoke,
    "/invoke-with-response-stream": invoke,
    "/converse": converse,
    "/converse-stream": converse,
    "/interactions": interactions,
    "/api/chat": ollama,
}


def dialect_of(method, path):
    route = path.partition("?")[0]
    for ending, dialect in PATH_ENDINGS.items():
        if method == "POST" and route.endswith(ending):
            return dialect
    return None
