"""Decides what each request gets: the next turn of the script, or a refusal."""

from collections import deque

from ..aws import PROXY_ACCOUNT, signature_fault
from .encoding import json_bytes
from .memory import Exchange, Memory
from .refusals import check_fields
from .reply import Reply
from .rules import RejectionError, accepted_history
from .script import Raw
from .server import Server


class Provider:
    """A turn is a part, a list of parts, a `Raw`, or a function from the request to one of those.

    Such a function runs on the server's only thread, so it should return a `Pause` rather than block.
    """

    def __init__(self, ssl_context=None):
        self._server = Server(self._answer, ssl_context)
        self.reset()

    def __enter__(self):
        self.url = self._server.start()
        return self

    def __exit__(self, *exc_info):
        self._server.stop()

    def reset(self):
        self.requests = []
        self.rejections = []
        self.usage = (100, 20)
        self.weak_ids = False
        self.aws_account = PROXY_ACCOUNT  # Whose signature Bedrock's routes take. With None, they need none.
        self._queue = deque()
        self._fallback = "Done."
        self._memory = Memory()

    def replies(self, *turns):
        self._queue.extend(turns)

    def always(self, turn):
        self._fallback = turn

    def expect_compaction(self):
        """Some agents keep their last replies, signatures and all, behind the summary of what came before."""
        self._memory.unbind()

    def _answer(self, request):
        """Returns the pauses that precede the headers, and the response. A refused request uses up no turn."""
        self.requests.append(request)
        if self.aws_account and request.is_for_bedrock and (refusal := signature_fault(request, self.aws_account)):
            self.rejections.append(refusal.body.decode())
            return [], refusal
        request.stored = self._memory.continued_by(request)
        turn = self._queue[0] if self._queue else self._fallback
        if callable(turn):
            turn = turn(request)
        if isinstance(turn, Raw):
            self._use_up_turn()
            self._memory.remember_raw(turn)
            return [], turn
        if request.wire is None:
            return [], Raw(json_bytes({"error": {"message": "unknown path"}}), status=404)
        try:
            history = accepted_history(request, self._memory)
            check_fields(request, self._memory)
        except RejectionError as rejection:
            self.rejections.append(str(rejection))
            headers = {"x-amzn-errortype": "ValidationException"} if request.is_for_bedrock else {}
            return [], Raw(json_bytes(request.wire.error(str(rejection))), status=400, headers=headers)
        self._use_up_turn()
        return self._produce(request, history, Reply(turn, self.usage, self.weak_ids))

    def _use_up_turn(self):
        if self._queue:
            self._queue.popleft()

    def _produce(self, request, history, reply):
        wire = request.wire
        document = wire.document(request, reply)
        stored_as = document["id"] if wire.is_stored(request.json) else None
        self._memory.remember(Exchange(history, list(wire.produced(document))), reply, stored_as)
        self._memory.remember_demands(request.json, document)
        if wire.is_streamed(request):
            return [], wire.stream(request, reply)
        return reply.pauses, Raw(json_bytes(document))
