"""The first program in a sandbox: it opens the ports there, passes them out, and becomes the agent.

Run as `python -I -S stub.py CHANNEL STDERR AGENT_PORT,PORT,... COMMAND...`, so it imports nothing of ours.
It uses `_signal` and `_socket` because their wrappers would double the time that it takes.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket as socket
import os
import sys

NOT_RUNNABLE = 127
PROXY_VARIABLES = (b"HTTP_PROXY", b"HTTPS_PROXY", b"http_proxy", b"https_proxy")


def listen(family: int, host: str, port: int) -> socket.socket:
    listener = socket.socket(family)
    listener.bind((host, port))
    listener.listen(512)
    return listener


def open_ports(ports: list[int]) -> list[socket.socket]:
    """Each of the ports, and then a free one for the forward proxy."""
    listeners = [listen(socket.AF_INET, "127.0.0.1", port) for port in (*ports, 0)]
    try:
        return listeners + [listen(socket.AF_INET6, "::1", port) for port in ports[1:]]
    except OSError:  # The system has no IPv6.
        return listeners


def main() -> None:
    channel, stderr, written_ports, *command = sys.argv[1:]
    ports = [int(each) for each in written_ports.split(",")]
    listeners = open_ports(ports)
    proxy = b"http://127.0.0.1:%d" % listeners[len(ports)].getsockname()[1]
    descriptors = [os.open("/proc/self/ns/mnt", os.O_RDONLY), *(each.fileno() for each in listeners)]
    packed = b"".join(each.to_bytes(4, sys.byteorder) for each in descriptors)
    outside = socket.socket(fileno=int(channel))
    outside.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed)])
    if not outside.recv(1):
        sys.exit(1)
    outside.close()
    os.dup2(int(stderr), 2)
    os.close(int(stderr))

    # Python changes its own environment and signals as it starts, and the agent must not inherit that.
    with open("/proc/self/environ", "rb") as original:
        pairs = (each.partition(b"=") for each in original.read().split(b"\0"))
        environment = {name: value for name, _, value in pairs if name} | dict.fromkeys(PROXY_VARIABLES, proxy)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"Cannot run {command[0]!r} in the sandbox: {error.strerror}.", file=sys.stderr)
        sys.exit(NOT_RUNNABLE)


if __name__ == "__main__":
    main()
