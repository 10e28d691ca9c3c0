"""A Celery application with a task that says where it ran, and one that waits to be let go."""

import os
import time
from pathlib import Path

from celery import Celery

app = Celery(broker=os.environ["BROKER"], backend=os.environ["BROKER"])


@app.task(name="greet")
def greet():
    return os.getpid(), os.environ["GREETING"]


@app.task(name="hold")
def hold(folder):
    Path(folder, "begun").touch()
    while not Path(folder, "let-go").exists():
        time.sleep(0.02)
    Path(folder, "done").touch()
