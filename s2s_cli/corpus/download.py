"""Fetches corpus files from URLs, once."""

import hashlib
import logging
import os
from pathlib import Path
from urllib.parse import urlsplit

from s2s_cli.config.schema import is_url
from s2s_cli.errors import UserError

log = logging.getLogger(__name__)


def local_path(location: str, sha256: str | None) -> Path:
    """The file itself, or for a URL its copy in the cache (`$S2S_CACHE`, else the user's cache folder)."""
    if not is_url(location):
        return Path(location)
    import pooch

    address = urlsplit(location)
    shown = f"{address.hostname}{address.path}"  # without the password or token that a URL may hold
    cache = Path(os.environ.get("S2S_CACHE") or pooch.os_cache("s2s"))
    path = cache / f"{hashlib.sha256(location.encode()).hexdigest()[:16]}-{Path(address.path).name}"
    if not path.exists():
        log.info(f"Downloading {shown}")
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        pooch.retrieve(location, sha256, fname=path.name, path=cache)
    except OSError as error:
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise UserError(
            f"Cannot download {shown} into {cache} ({cause}). Check the address and your connection, "
            "or put the files in a folder and pass --set data.root=FOLDER."
        ) from error
    except ValueError as error:
        raise UserError(f"The download of {shown} does not match its checksum. {error}") from error
    return path
