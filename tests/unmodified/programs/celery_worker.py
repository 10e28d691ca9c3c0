"""A Celery application, whose task says which database user it is."""

import os

import psycopg
from celery import Celery

DATABASE = {
    "host": "127.0.0.1",
    "port": os.environ["DB_PORT"],
    "dbname": "postgres",
    "user": os.environ["DB_USER"],
    "password": os.environ["DB_PASSWORD"],
}

app = Celery(broker=os.environ["BROKER"], backend=os.environ["BROKER"])


@app.task(name="who")
def who():
    with psycopg.connect(**DATABASE) as db:
        # Long enough for a stop to find tasks under way.
        return db.execute("select current_user, pg_sleep(0.1)").fetchone()[0]
