"""The program of a worker, which `serve --workers` starts. It is not a command for people."""

import gc
import os
import socket
import sys

from checkrein.cli.server_log import start_logging


def main(row: int, channel: int, listener: int, table: int) -> int:
    gc.set_threshold(500_000)  # Start-up makes little garbage.
    import uvloop

    from checkrein.server.workers.load_table import LoadTable
    from checkrein.server.workers.worker import work

    for descriptor in (channel, listener, table):
        os.set_inheritable(descriptor, False)  # Or litellm's process would keep the port open.
    start_logging()
    return uvloop.run(work(row, socket.socket(fileno=channel), socket.socket(fileno=listener), LoadTable(table)))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
