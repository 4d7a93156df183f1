"""What a program asks before it chooses a device."""

__all__ = ["is_available"]


def is_available() -> bool:
    """False: the CPU is the only device."""
    return False
