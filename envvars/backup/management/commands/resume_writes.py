from typing import Any

from envvars.backup.restore import resume_writes
from envvars.support.commands import ServiceCommand
from envvars.support.progress import Progress


class Command(ServiceCommand):
    help = "Give up a restore that died before it replaced any data, and let writes go on."
    after_failure = "Run this command again."

    def handle(self, *args: str, **options: Any) -> None:
        resume_writes(self.actor, Progress(lambda line: self.stderr.write(line, str)))
        self.stdout.write("Writes are not paused.")
