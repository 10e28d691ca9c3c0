"""An argument too many may be a secret in the wrong place, and Typer would print it."""

from typing import Any

from typer.core import TyperCommand


class DiscreetCommand(TyperCommand):
    allow_extra_args = True

    # The context's class is Click's or Typer's own, by Typer's version.
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        surplus = super().parse_args(ctx, args)
        if surplus and not ctx.resilient_parsing:
            ctx.fail(
                f"Too many arguments, by {len(surplus)}. Quote a value that has spaces. "
                "Give a secret at the prompt, or pipe it in."
            )
        return surplus
