"""Fetching one file of a Hugging Face data set."""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import quote

import httpx

from menshen.errors import InputError, ServiceError
from menshen.evaluation.published import PUBLISHED_SETS
from menshen.files import sha256_of, write_atomically

HUB_NAME = re.compile(r"(?:hf:)?(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<file>.+))?", re.ASCII)
_MAX_BYTES = 512 * 2**20


def fetch(repo: str, file: str | None, cache_dir: Path) -> Path:
    """Download the file, and refuse it if it differs from the sha256 that its card states."""
    known = PUBLISHED_SETS.get(repo)
    expected: str | None
    if known and file in (None, known.file):
        file, expected = known.file, known.sha256
    else:
        file = file or _only_test_file(repo)
        expected = _stated_sha256(repo, file)
    # Named by content: a file's name on the hub never becomes a path here.
    if expected and (kept := _place(cache_dir, expected, file)).is_file() and sha256_of(kept) == expected:
        return kept
    content = _get(f"datasets/{repo}/resolve/main/{quote(file)}")
    if content is None:
        raise InputError(f"{repo} is not a local file, and the hub has no data set of that name with {file}")
    actual = hashlib.sha256(content).hexdigest()
    if expected and actual != expected:
        raise InputError(f"{repo}: {file} has sha256 {actual}, but its card states {expected}; refusing to use it")
    write_atomically(path := _place(cache_dir, actual, file), content)
    return path


def _place(cache_dir: Path, sha256: str, file: str) -> Path:
    return cache_dir / "sets" / f"{sha256}.jsonl{'.gz' if file.endswith('.gz') else ''}"


def _only_test_file(repo: str) -> str:
    listing = _get(f"api/datasets/{repo}")
    if listing is None:
        raise InputError(f"{repo} is neither a local file nor a data set on the hub")
    try:
        names = [str(entry["rfilename"]) for entry in httpx.Response(200, content=listing).json()["siblings"]]
    except (ValueError, LookupError, TypeError):
        raise ServiceError(f"the hub sent no list of files for {repo}; name one as {repo}:FILE") from None
    files = [name for name in names if name.endswith((".jsonl", ".jsonl.gz"))]
    chosen = [name for name in files if re.search(r"(?<![a-z])test", name)] or files
    if len(chosen) != 1:
        raise InputError(f"name one JSON Lines file as {repo}:FILE; it has {files[:20] or 'none'}")
    return chosen[0]


def _stated_sha256(repo: str, file: str) -> str | None:
    card = (_get(f"datasets/{repo}/resolve/main/README.md") or b"").decode(errors="replace")
    stated = re.search(rf"(?<![\w.-]){re.escape(file)}(?!\.?\w).{{0,200}}?\b([0-9a-fA-F]{{64}})\b", card)
    return stated[1].lower() if stated else None


def _get(path: str) -> bytes | None:
    """None when the hub has no such file."""
    url = f"{(os.environ.get('HF_ENDPOINT') or 'https://huggingface.co').rstrip('/')}/{path}"
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise ServiceError(f"{url} is not cached, and HF_HUB_OFFLINE is set")
    headers = {"Authorization": f"Bearer {token}"} if (token := os.environ.get("HF_TOKEN", "").strip()) else {}
    content = bytearray()
    try:
        with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=30) as response:
            if response.status_code == 404:
                return None
            if response.status_code != 200:
                raise ServiceError(f"{url} answered HTTP {response.status_code}; check the name, and HF_TOKEN")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _MAX_BYTES:
                    raise ServiceError(f"{url} is larger than {_MAX_BYTES >> 20} MiB; download it and name the file")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ServiceError(f"cannot fetch {url}: {error}. Set HF_ENDPOINT to a mirror, or name a local file") from None
    return bytes(content)
