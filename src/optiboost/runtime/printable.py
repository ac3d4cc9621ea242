"""Sanitise user-supplied text for display."""


def to_printable(text: object, max_length: int | None = None) -> str:
    """Escape non-printable characters, which could control a terminal or corrupt a plot.

    Parameters
    ----------
    text : object
    max_length : int, optional
        Truncate the result to this many characters.

    Returns
    -------
    str
        One line.

    Examples
    --------
    >>> to_printable("a long name", max_length=7)
    'a long…'
    """
    line = "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(text))
    return line if max_length is None or len(line) <= max_length else line[: max_length - 1] + "…"
