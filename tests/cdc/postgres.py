"""A throwaway PostgreSQL on loopback, set up for logical replication."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.kafka import free_port
from tests.support.needs import missing
from tests.support.workers import wait_until

USER = "maxset"
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "wal_level": "logical",
    "max_replication_slots": 32,
    "max_wal_senders": 32,
    "fsync": "off",
    "timezone": "UTC",
}


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else missing("PostgreSQL's server (initdb) is not installed")


@contextlib.contextmanager
def postgres():
    """The server's first database."""
    folder, port = programs(), free_port()
    with tempfile.TemporaryDirectory(prefix="maxset-postgres-") as home:
        owner = {"cwd": home}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(home, "nobody")
            owner["user"] = "nobody"
        making = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", f"--username={USER}"]
        made = subprocess.run([folder / "initdb", *making, "data"], capture_output=True, text=True, **owner)
        assert made.returncode == 0, made.stderr
        settings = [f"--{key}={value}" for key, value in (SETTINGS | {"port": port}).items()]
        command, log = [folder / "postgres", "-D", "data", *settings], Path(home, "log")
        with (
            log.open("w") as output,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=output, **owner) as server,
        ):

            def is_ready():
                assert server.poll() is None, log.read_text()
                return "ready to accept connections" in log.read_text()

            try:
                wait_until(is_ready, "PostgreSQL")
                yield Database(port, "postgres")
            finally:
                server.send_signal(signal.SIGQUIT)  # unlike a kill, this takes its children along


class Database:
    def __init__(self, port, name):
        self.port, self.name = port, name

    def another(self, name):
        self.run(f'create database "{name}"')
        return Database(self.port, name)

    def run(self, script):
        """What it prints. Each statement is a transaction, unless the script begins one."""
        address = f"postgresql://{USER}@127.0.0.1:{self.port}/{self.name}"
        command = [programs() / "psql", "-XqAt", "--set=ON_ERROR_STOP=1", address]
        done = subprocess.run(command, input=script, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def rows(self, query):
        """Each as a tuple of JSON's types."""
        printed = self.run(f"select to_jsonb(array(select row_to_json(found)::text from ({query}) found))")
        return [tuple(json.loads(row).values()) for row in json.loads(printed)]
