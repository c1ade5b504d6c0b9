"""A real PostgreSQL server for the tests, on a socket in a folder of its own."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

# Every test connects with it, as typed.
PASSWORD = "s3cret@:/#%?pw"


def find_binaries():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return initdb and Path(initdb).resolve().parent


class Postgres:
    def __init__(self, binaries):
        self._binaries = binaries
        self._numbers = itertools.count()
        # Not pytest's folder: the server's own user could not enter it, and a socket's path must be short.
        self._folder = Path(tempfile.mkdtemp(prefix="rollsight-pg-"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(PASSWORD)
        self._run("initdb", "--username=hub", "--pwfile=password", "--auth=md5", "--no-sync", "-E", "UTF8")
        with (self._folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = ''\nunix_socket_directories = '{self._folder}'\nfsync = off")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--timeout=180", "--log=log")

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def create(self, like="template0"):
        name = f"hub_{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {like}")
        return name

    def drop(self, name):
        self._execute(f"DROP DATABASE {name} WITH (FORCE)")

    def url(self, name):
        return f"postgresql://hub:{PASSWORD}@/{name}?host={self._folder}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _execute(self, statement):
        login = {"user": "hub", "password": PASSWORD, "host": str(self._folder), "dbname": "postgres"}
        with psycopg.connect(**login, autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", "data", *arguments]
        subprocess.run(
            command,
            cwd=self._folder,
            user=self._user,
            env={"LC_ALL": "C.UTF-8"},
            check=True,
            capture_output=True,
        )
