"""The first program in a sandbox: it opens the ports there, passes them out, and becomes the agent.

Run as `python -I -S stub.py CHANNEL STDERR AGENT_PORT,PORT,... COMMAND...`, so it imports nothing of ours.
"""

import os
import signal
import socket
import sys

NOT_RUNNABLE = 127
PROXY_VARIABLES = (b"HTTP_PROXY", b"HTTPS_PROXY", b"http_proxy", b"https_proxy")


def listen(ports: list[int]) -> list[socket.socket]:
    """On each of the ports, and then on a free one for the forward proxy."""
    listeners = [socket.create_server(("127.0.0.1", port), backlog=512) for port in (*ports, 0)]
    try:
        return listeners + [socket.create_server(("::1", port), family=socket.AF_INET6) for port in ports[1:]]
    except OSError:  # The system has no IPv6.
        return listeners


def main() -> None:
    channel, stderr, written_ports, *command = sys.argv[1:]
    ports = [int(each) for each in written_ports.split(",")]
    listeners = listen(ports)
    proxy = b"http://127.0.0.1:%d" % listeners[len(ports)].getsockname()[1]
    with socket.socket(fileno=int(channel)) as outside, open("/proc/self/ns/mnt", "rb") as mounts:
        socket.send_fds(outside, [b"."], [mounts.fileno(), *(each.fileno() for each in listeners)])
        if not outside.recv(1):
            sys.exit(1)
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
