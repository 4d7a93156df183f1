"""Text that came from a user's program or from someone else's trace, made safe to show."""


def printable(text: str) -> str:
    """`text` on one line, with control and invisible characters spelled out so that no terminal acts on them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text.expandtabs(4))


def counted(count: int, noun: str) -> str:
    """As in "1 op" and "1,200 ops"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
