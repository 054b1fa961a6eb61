"""Near names, for the message about a name that does not exist."""

import difflib
from collections.abc import Collection

_LISTED = 8


def suggest(name: str, known: Collection[str], prefix: str = "") -> str:
    """A sentence, with a space in front, or nothing."""
    by_lower_case = {each.lower(): each for each in known}
    near = [by_lower_case[n] for n in difflib.get_close_matches(name.lower(), by_lower_case)]
    if near:
        return f" Did you mean {' or '.join(repr(prefix + each) for each in near)}?"
    if not known:
        return ""
    listed = ", ".join(repr(prefix + each) for each in list(known)[:_LISTED])
    more = " and more" * (len(known) > _LISTED)
    return f" There {'is' if len(known) == 1 else 'are'} {listed}{more}."
