"""A throwaway PostgreSQL cluster on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from tests.support.proxy import free_port

PASSWORD = "database-password"


def find_programs():
    """Debian keeps them off the PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(initdb).resolve().parent if initdb else None


class Cluster:
    def __enter__(self):
        self._programs = find_programs() or pytest.skip("PostgreSQL is not installed")
        self._folder, self._port = Path(tempfile.mkdtemp(prefix="checkrein-postgres-")), free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--no-sync", "-U", "checkrein", "-A", "password", "--pwfile", "password", "-E", "UTF8")
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k '' -c fsync=off -c max_connections=200"
        self._run("pg_ctl", "start", "--wait", "--log", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def new_database(self):
        name = f"store_{secrets.token_hex(6)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://checkrein:{PASSWORD}@127.0.0.1:{self._port}/{database}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, env={}, user=self._user, check=True, capture_output=True, timeout=60)
