"""Fetches corpus files from URLs, once."""

import hashlib
import logging
import os
from pathlib import Path
from urllib.parse import urlsplit

from s2s_cli.config.schema import CorpusConfig, DataConfig, is_url
from s2s_cli.errors import UserError

log = logging.getLogger(__name__)


def corpus_paths(corpus: CorpusConfig, data: DataConfig) -> list[Path]:
    return [_local_path(data.locate(name), sha256) for name, sha256 in corpus.files()]


def shown(location: str) -> str:
    """A path, or a URL without the password or token that it may hold."""
    address = urlsplit(location)
    return f"{address.hostname}{address.path}" if is_url(location) else location


def _local_path(location: str, sha256: str | None) -> Path:
    """The file itself, or for a URL its copy in the cache (`$S2S_CACHE`, else the user's cache folder)."""
    if not is_url(location):
        return Path(location)
    import pooch

    cache = Path(os.environ.get("S2S_CACHE") or pooch.os_cache("s2s"))
    path = cache / f"{hashlib.sha256(location.encode()).hexdigest()[:16]}-{Path(urlsplit(location).path).name}"
    if not path.exists():
        log.info(f"Downloading {shown(location)}")
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        pooch.retrieve(location, sha256, fname=path.name, path=cache)
    except OSError as error:
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise UserError(
            f"Cannot download {shown(location)} into {cache} ({cause}). Check the address and your connection, "
            "or put the files in a folder and pass --set data.root=FOLDER."
        ) from error
    except ValueError as error:
        raise UserError(f"The download of {shown(location)} does not match its checksum. {error}") from error
    return path
