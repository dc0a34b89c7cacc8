"""Asking a test's own monitors over HTTP."""
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

AWKWARD_NAME = 'é<img src=x onerror="document.title=1">\\'


def fetch(url: str, **options: Any) -> str:
    with build_opener(ProxyHandler({})).open(Request(url, **options), timeout=30) as response:
        return str(response.read().decode())
