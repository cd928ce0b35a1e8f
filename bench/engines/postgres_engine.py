"""PostgreSQL, with one jsonb column."""

import os
import pwd
import secrets
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from bench.engines.base import Rows
from bench.engines.server import HOST, Server, Span, find_program, read_span, spans

_TYPES = {int: "bigint", float: "float8", bool: "boolean"}
_ROLE = "bench"
# JSON text cannot hold these two bytes, so each line is one field, taken as it is.
_WHOLE_LINES = r"FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02'"


class Postgres(Server):
    dialects = ("postgres",)

    def version(self) -> str:
        return subprocess.check_output([_program("postgres"), "--version"], text=True).split()[2]

    def settings(self) -> str:
        return (
            f"{self.cache_size()} (shared_buffers), {self.threads} processes a query, jsonb in "
            f"line and lz4 only above 8 KB, statistics on each path, index on {self.workload.key}"
        )

    def process_options(self) -> dict[str, Any]:
        options = super().process_options()
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            user = _unprivileged_user()
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        return options

    def open(self) -> None:
        self.cluster = self.directory / "cluster"
        self.password_file = self.directory / "password"
        if not self.cluster.exists():
            self._create_cluster()
        super().open()

    def _create_cluster(self) -> None:
        options = self.process_options()
        # Without a password, any local user could run programs as the server's user.
        self.directory.chmod(0o700)
        self.password_file.write_text(secrets.token_hex())
        for path in (self.directory, self.password_file):
            os.chown(path, options.get("user", -1), options.get("group", -1))
        command: list[str | Path] = [_program("initdb"), self.cluster, f"--username={_ROLE}"]
        command += ["--auth=scram-sha-256", f"--pwfile={self.password_file}"]
        command += ["--encoding=UTF8", "--locale=C", "--no-sync"]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode:
            raise RuntimeError(done.stderr)

    def command(self) -> Sequence[str | Path]:
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "shared_buffers": f"{self.cache_bytes // 1024}kB",
            "work_mem": "1GB",
            "maintenance_work_mem": "1GB",
            "random_page_cost": 1,  # Every page is in memory.
            # The process that leads a query works too.
            "max_parallel_workers_per_gather": self.threads - 1,
            "max_parallel_maintenance_workers": self.threads - 1,
            # The planner takes jsonb's functions to be cheap, and would shun workers.
            "parallel_setup_cost": 0,
            "parallel_tuple_cost": 0.001,
            "max_parallel_workers": self.threads,
            "max_worker_processes": self.threads + 8,
            "jit": "off",  # The time is in jsonb's functions, which compiling does not speed up.
            "autovacuum": "off",
            "wal_level": "minimal",
            "max_wal_senders": 0,
            "max_wal_size": "64GB",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [_program("postgres"), "-D", self.cluster, *options]

    def connect(self) -> bool:
        try:
            self.connection = self._new_connection()
        except psycopg.OperationalError:
            return False
        return True

    def _new_connection(self) -> Any:
        password = self.password_file.read_text()
        return psycopg.connect(
            host=HOST,
            hostaddr=HOST,
            port=self.port,
            dbname="postgres",
            user=_ROLE,
            password=password,
            autocommit=True,
        )

    def load(self, file: Path) -> None:
        # A document that fits a page stays in it, uncompressed: the quickest form to query.
        self.connection.execute(
            f"CREATE TABLE {self.table} (doc jsonb COMPRESSION lz4) "
            f"WITH (toast_tuple_target = 8160, parallel_workers = {self.threads - 1})"
        )
        self.connection.execute(f"ALTER TABLE {self.table} ALTER doc SET STORAGE MAIN")
        shares = [spans(file)[first :: self.threads] for first in range(self.threads)]
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(partial(self._copy, file), shares))

    def _copy(self, file: Path, share: list[Span]) -> None:
        # A blank line arrives as NULL.
        sql = f"COPY {self.table} FROM STDIN ({_WHOLE_LINES}) WHERE doc IS NOT NULL"
        with self._new_connection() as connection, connection.cursor().copy(sql) as copy:
            for span in share:
                copy.write(read_span(file, span))

    def settle(self) -> None:
        run = self.connection.execute
        run(f"CREATE INDEX ON {self.table} ({self.path(None, self.workload.key)})")
        # Without these the planner knows nothing of what is inside the documents.
        for number, path in enumerate(self.workload.kinds):
            run(f"CREATE STATISTICS path_{number} ON {self.path(None, path)} FROM {self.table}")
        run(f"VACUUM (FREEZE, ANALYZE) {self.table}")
        run("CREATE EXTENSION pg_prewarm")

    def disk_bytes(self) -> int:
        return int(self.query(f"SELECT pg_total_relation_size('{self.table}')")[0][0])

    def prepare(self) -> None:
        # A scan of a large table goes through a small ring of buffers, and would never fill it.
        self.query(f"SELECT pg_prewarm('{self.table}')")

    def query(self, sql: str) -> Any:
        return self.connection.execute(sql).fetchall()

    def rows(self, result: Any) -> Rows:
        return [tuple(map(_plain, row)) for row in result]

    def path(self, alias: str | None, path: str) -> str:
        # Unlike a chain of ->, these operators copy no object on the way.
        column, steps = super().path(alias, "doc"), f"ARRAY{path.split('.')}"
        kind = self.workload.kinds[path]
        if kind is str:
            return f"({column} #>> {steps})"
        return f"(({column} #> {steps})::{_TYPES[kind]})"


def _plain(value: Any) -> Any:
    """Turn an average, which is a decimal here, into the float that other engines give."""
    return float(value) if isinstance(value, Decimal) and "." in str(value) else value


def _program(name: str) -> Path:
    # Debian keeps the server's programs off PATH, in a directory for each version.
    newest_first = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return find_program("postgres", newest_first).with_name(name)


def _unprivileged_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
