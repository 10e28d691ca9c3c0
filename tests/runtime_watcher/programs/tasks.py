"""A Celery application whose task says which process ran it, and what GREETING was there."""

import os

from celery import Celery

app = Celery(broker=os.environ["BROKER"], backend=os.environ["BROKER"])


@app.task(name="greet")
def greet():
    return os.getpid(), os.environ["GREETING"]
