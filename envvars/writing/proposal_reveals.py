"""When an approved change becomes a revision, which for a rollout or a schedule is later."""

from applications import audit
from applications.actors import Actor, Origin
from applications.models import User
from envvars.models import Proposal
from envvars.models.waiting import WaitingChange


def record(proposal: Proposal, revision: int, origin: Origin) -> None:
    """The values are real now, so offboarding must know who saw them. The caller saves it."""
    proposal.revision = revision
    for user in User.objects.filter(pk__in=proposal.revealed_to):
        audit.record(
            Actor.of_user(user, origin),
            audit.REVEAL,
            proposal.application,
            keys=[stored["key"] for stored in proposal.preview if stored["own"]],
            revision=revision,
            by="reviewing a proposal",
        )


def record_for_started(started: WaitingChange, revision: int, origin: Origin) -> None:
    """For a rollout or a schedule that has just been committed, if a proposal started it."""
    proposals = Proposal.objects.filter(application=started.application)
    if proposal := proposals.filter(intent__started=str(started.pk)).first():
        record(proposal, revision, origin)
        proposal.save(update_fields=["revision"])
