"""Sentences on how far apart two runs are at their end, and after each step."""

from samebits._tooling._text import counted
from samebits.debug.report._report import Json

_MOST_NAMES = 3


def sentence(result: Json) -> str:
    """Empty if the traces do not tell."""
    ending = result["ending"]
    if ending is None or (ending["of"] == "outputs" and ending["state"] == "equal"):
        return ""
    subject, verb = {
        "weights": ("The final weights", "are"),
        "state": (f"The weights and the optimizer's state after step {ending['step']}", "are"),
        "outputs": ("The outputs", "are"),
    }[ending["of"]]
    size = "" if ending["relative"] is None else f"{ending['relative']:.2g}"
    if ending["state"] == "equal":
        return f"{subject} {verb} equal."
    if ending["state"] == "within":
        return f"{subject} {verb} within the tolerance, at most {size} apart."
    text = f"{subject} {verb} up to {size} apart" if size else f"{subject} differ"
    if not ending["furthest"]:
        return f"{text}."
    names = [entry["name"] for entry in ending["furthest"][:_MOST_NAMES]]
    rest = ending["differing"] - len(names)
    which = f"{ending['differing']:,} of {counted(ending['tensors'], 'tensor')}"
    order = ", furthest first" if size and len(names) > 1 else ""
    return f"{text}, in {which}{order}: {', '.join(names)}{f' and {rest:,} more' if rest else ''}."


def by_step(result: Json) -> list[str]:
    """The distances of the gradients and the state. They speak for the runs where single ops cannot be paired."""
    if result["rtol"] is None:
        return []
    return [
        f"step {point['step']}: "
        + ", ".join(f"{name} {point[name]:.2g}" for name in ("gradients", "state") if point[name] is not None)
        for point in result["distances"]["steps"]
        if point["gradients"] or point["state"]
    ]
