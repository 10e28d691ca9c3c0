"""Changes as anybody with a role may see them. Every diff, preview and conflict comes from here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from envvars.values.changes import FLAGS, Change, Definition


@dataclass(frozen=True)
class MaskedChange:
    key: str
    action: str  # added, updated or deleted
    # None where the variable is absent or its value is masked.
    before: str | None
    after: str | None
    secret: bool
    own: bool
    # For an update: which of `value` and the flags differ.
    fields: list[str]
    # For each flag that differs from before, or from its default: {"before", "after"}.
    flags: dict[str, dict[str, object]]


def mask(change: Change, concealed: bool = False) -> MaskedChange:
    """With `concealed`, the key became secret later, and its plain past would give it away."""
    before, after = change.before, change.after
    hide_after = concealed or bool(after and after.secret)
    hide_before = hide_after or bool(before and before.secret)
    old = before or Definition("")
    flags: dict[str, dict[str, object]] = {
        name: {"before": getattr(old, name), "after": getattr(after, name)}
        for name in FLAGS
        if after and getattr(old, name) != getattr(after, name)
    }
    value_differs = bool(before and after and before.value != after.value)
    return MaskedChange(
        change.key,
        change.action,
        before.value if before and not hide_before else None,
        after.value if after and not hide_after else None,
        hide_after if after else hide_before,
        change.own,
        [*["value"] * value_differs, *flags] if before else [],
        flags,
    )


def mask_pending(
    changes: Sequence[Change], concealed: Callable[[Change], bool] = lambda _: False
) -> list[MaskedChange]:
    """For changes that are not committed: clearing `secret` shows the value only once audited."""
    turning = any(change.makes_plain or change.hides_plain for change in changes)

    def hidden(change: Change) -> bool:
        # An expanded template may hold the value whose flag is being changed beside it.
        return concealed(change) or change.makes_plain or (turning and change.is_expansion)

    return [mask(change, hidden(change)) for change in changes]
