"""uvicorn's WebSocket protocol. It is imported at the first upgrade, since its library would slow every start."""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol


class SocketProtocol(WebSocketsSansIOProtocol):
    def shutdown(self) -> None:
        """uvicorn would close the socket in the middle of a turn. The app closes it once its turns have ended."""
