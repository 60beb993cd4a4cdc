"""Where MLflow keeps its runs, and whether that can be reached. Imports no MLflow, which takes seconds."""

import os
import re
import socket
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

lazy import requests

from advisor.credentials import scrubbed, with_quoted_password, without_secrets
from advisor.errors import ServerError
from advisor.files import writing
from advisor.proxies import local_host
from advisor.tuning.folders import require_room

_LOCAL_STORE = "mlflow.db"
_ANSWER_SECONDS = 2.0
_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}


@dataclass(frozen=True)
class Store:
    uri: str
    file: Path | None = None  # if it is ours to make

    @classmethod
    def chosen(cls, earlier_file: str | None = None) -> Store:
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(with_quoted_password(uri))
        return cls.at(Path(earlier_file if earlier_file and Path(earlier_file).exists() else _LOCAL_STORE).resolve())

    @classmethod
    def at(cls, file: Path) -> Store:
        path = re.sub("[%?#]", lambda sign: quote(sign[0]), file.as_posix())
        return cls(f"sqlite:///{path}", file)

    def __str__(self) -> str:
        return without_secrets(self.uri)

    @property
    def is_remote(self) -> bool:
        return bool(urlsplit(self.uri).hostname)

    def without_password(self, text: str) -> str:
        return scrubbed(text, self.uri)

    def answers(self) -> bool:

        parts = urlsplit(self.uri)
        try:
            if parts.scheme in ("http", "https"):
                with requests.Session() as session:
                    session.trust_env = not local_host(self.uri)
                    return session.get(f"{self.uri.rstrip('/')}/health", timeout=_ANSWER_SECONDS).status_code < 500
            if parts.hostname and (port := parts.port or _PORTS.get(parts.scheme.partition("+")[0])):
                socket.create_connection((parts.hostname, port), _ANSWER_SECONDS).close()
        except requests.exceptions.SSLError:
            return True  # MLflow has settings of its own for certificates
        except OSError, ValueError:
            return False
        return True

    def require_ready(self) -> None:
        if self.file:
            with writing(self.file):
                require_room(self.file.parent)
                tempfile.TemporaryFile(dir=self.file.parent).close()
        elif not self.answers():
            raise ServerError(f"The MLflow server at {self} does not answer. Start it, or unset MLFLOW_TRACKING_URI.")
