"""Keeps credentials and signed query strings out of everything that is shown."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

# A password may hold "/" or "@" unescaped. What follows a colon is one, unless it is a port.
_USER = re.compile(r"(?<=://)(?:[^/:@]*:(?!\d*/).*|[^/]*)@")
_QUERY = re.compile(r"[?#].*", re.DOTALL)
_SHORTEST_SECRET = 4


def redact_url(url: str) -> str:
    """Without user, password, query and fragment, in each link of an fsspec chain."""
    links = re.split(r"::(?=[A-Za-z][\w+.-]*(?:://|::))", url)
    return "::".join(_redact_link(link) for link in links)


def redact_text(text: str, url: str, options: Mapping[str, Any]) -> str:
    """A library's message, without anything that came from the URL's secrets or the options."""
    hidden = [*_USER.findall(url), *_QUERY.findall(url), *_strings(options)]
    words = {word for part in hidden for word in (part, *re.split(r"[?#&=:@\s]", part))}
    words |= set(map(unquote, words))
    text = re.sub(r"\w+://\S+", lambda found: redact_url(found[0]), text)
    for word in sorted(words, key=len, reverse=True):
        if len(word) >= _SHORTEST_SECRET:
            text = text.replace(word, "***")
    return text


def _redact_link(link: str) -> str:
    # An "@" in the query is not the end of a password, nor a "?" in a password the query.
    head = _QUERY.sub("", link)
    has_whole_host = re.match(r"[^:]*://(?:[^/]*@)?(?:\[.*\]|[^/:]*)(?::\d+)?(?:/|$)", head)
    return _QUERY.sub("", _USER.sub("", head if has_whole_host else link))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
