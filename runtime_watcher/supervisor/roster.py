"""Speaks for the processes that do not speak for themselves, so that none is left out."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable

from runtime_watcher.protocol.reports import PENDING, UNKNOWN
from runtime_watcher.supervisor import linux
from runtime_watcher.supervisor.effects import USED, Fields, doubt, unless_worse
from runtime_watcher.supervisor.holding import Holding, Stray
from runtime_watcher.supervisor.instances import Instances

_LOOK_AGAIN_SECONDS = 0.2


def about_strays(strays: list[Stray]) -> Fields:
    lasting = [stray for stray in strays if stray.long_lived]
    if lasting:
        pid = lasting[0].process.pid
        cause = f"process {pid} ({linux.program_name(pid)}) does not follow changes"
        return doubt(UNKNOWN, cause, {key for stray in lasting for key in stray.keys})
    keys = {key for stray in strays for key in stray.keys}
    return doubt(PENDING, "a process with the old values may be about to end", keys) if keys else {}


class Roster:
    """Where changes are made only in place: in hot mode, and for the library."""

    def __init__(
        self,
        instances: Instances,
        holding: Holding,
        find: Callable[[], list[linux.Process]] | None = None,
    ) -> None:
        self._instances = instances
        self._holding = holding
        self._find = find or self._below_the_attached
        # Set once no Python process can be expected any more.
        self.deserted = False
        instances.review = self._review

    def _review(self) -> None:
        holding, attached = self._holding, self._instances.attached()
        pids = {each.pid for each in attached}
        # One that has yet to say what it holds is not listed, so it must count as a stray.
        heard = {each.pid: each.has(holding.target) for each in attached if each.progress}
        strays = holding.strays(self._find, heard) if attached else []
        found = about_strays(strays)
        for instance in attached:
            instance.verdict = unless_worse(instance.progress, found)
        # A fork that Python did not hear of is a worker like any other, and counts as one.
        silent = {
            stray.process.pid: about_strays([stray])
            for stray in strays
            if stray.process.forked and stray.process.parent in pids
            if stray.process.pid not in pids
        }
        if self._instances.command_pid and not attached and (self.deserted or holding.changed):
            silent[self._instances.command_pid] = self._about_the_command()
        for instance in self._instances.stand_in_for(silent, holding.started_with):
            instance.verdict = {**silent[instance.pid], "offered_revision": holding.target.revision}
        if any(not stray.long_lived for stray in strays):
            asyncio.get_running_loop().call_later(_LOOK_AGAIN_SECONDS, self._instances.on_change)

    def _about_the_command(self) -> Fields:
        keys = self._holding.unlike_the_start(self._holding.target)
        if not self.deserted:
            return doubt(PENDING, "no Python process has attached yet", keys)
        return doubt(UNKNOWN, "no Python process is attached", keys) if keys else USED

    def _below_the_attached(self) -> list[linux.Process]:
        pids = {each.pid for each in self._instances.attached()}
        # Under a program that is PID 1, the companion is one of its children.
        trees = [tree for tree in linux.families(pids) if tree[0].pid != os.getpid()]
        own = filter(None, map(linux.process, pids))
        return [*own, *(each for tree in trees for each in tree)]
