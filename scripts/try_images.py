"""Builds deploy/Dockerfile with buildah, and follows one change from its server to its watcher."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from hyac_site.stack import programs
from hyac_site.stack.files import read_variables
from hyac_site.stack.mongo import Mongo
from hyac_site.stack.ports import HOST, free_port
from hyac_site.stack.redis import Redis
from tests.support.api import Api
from tests.support.environment import server_environment
from tests.support.processes import ROOT, Process
from tests.support.waiting import wait_until

BASE = "docker.io/library/python:3.11-slim"
PACKAGES = "apt,ca-certificates,passwd,python3,python3-venv,python-is-python3"
APPLICATION = f"""
FROM {BASE}
COPY --from=localhost/hyac-watch /opt/hyac-watch /opt/hyac-watch
RUN rm /usr/bin/python3*
USER 54321
"""


class Buildah:
    """With its own storage, so the machine's images are left alone."""

    def __init__(self, folder):
        self.folder = folder
        self.command = ["buildah", "--root", folder / "images", "--runroot", folder / "run"]
        self.command += ["--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true"]

    def call(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], text=True).strip()

    def make_base(self):
        """Debian's own Python stands in for the real base, so no registry is needed."""
        archive = self.folder / "base.tar"
        bootstrap = ["mmdebstrap", "--variant=essential", f"--include={PACKAGES}"]
        subprocess.run([*bootstrap, "bookworm", archive], check=True)
        container = self.call("from", "scratch")
        self.call("add", container, archive, "/")
        self.call("commit", "--rm", container, BASE)

    def build(self, tag, *arguments):
        # pip trusts the machine's authorities, as it must behind a proxy that opens TLS.
        settings = self.folder / "pip.conf"
        settings.write_text("[global]\ncert = /run/authorities.crt\n")
        mounts = ["-v", "/etc/ssl/certs/ca-certificates.crt:/run/authorities.crt:ro"]
        mounts += ["-v", f"{settings}:/etc/pip.conf:ro"]
        options = ["--isolation", "chroot", "--pull-never", "--layers", "--tag", tag, *mounts]
        subprocess.run([*self.command, "bud", *options, *arguments], cwd=ROOT, check=True)

    def run(self, image, environment, *command, options=()):
        container = self.call("from", "--pull-never", image)
        settings = [word for pair in environment.items() for word in ("--env", "=".join(pair))]
        run = ["run", "--isolation", "chroot", *settings, *options, container]
        return Process(*self.command, *run, "--", *command)


def main():
    if os.geteuid() or not all(map(shutil.which, ["buildah", "mmdebstrap"])):
        sys.exit("error: this needs root, buildah and mmdebstrap.")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hyac-images-")))
        buildah = Buildah(folder)
        stack.callback(buildah.call, "rm", "--all")
        buildah.make_base()
        dockerfile = ["--file", "deploy/Dockerfile"]
        dockerfile += ["--ignorefile", "deploy/Dockerfile.dockerignore"]
        buildah.build("hyac-env", *dockerfile, ".")
        buildah.build("hyac-watch", *dockerfile, "--target", "watcher", ".")
        (folder / "application").mkdir()
        (folder / "application" / "Dockerfile").write_text(APPLICATION)
        buildah.build("application", folder / "application")
        follow_a_change(buildah, start_server(buildah, folder, stack))
    print("Both images were built. A change went from the server to a program beside no Python.")


def start_server(buildah, folder, stack):
    mongo = Mongo(folder / "mongo", free_port(), program=programs.locate(programs.MONGOD))
    redis = Redis(folder / "redis", free_port(), program=programs.locate(programs.REDIS))
    for service in mongo, redis:
        stack.callback(service.kill)
        service.start()
    port, out = free_port(), folder / "out"
    settings = server_environment(Path("/tmp"), mongo.url("hyac_env"), redis.url(), port)
    out.mkdir()
    shutil.chown(out, 10001)
    bootstrap = ["hyac-env", "bootstrap", "/out/first"]
    with buildah.run("hyac-env", settings, *bootstrap, options=["-v", f"{out}:/out"]) as set_up:
        assert set_up.wait(180) == 0, set_up.output

    serve = ["python", "-m", "hyac_site.server", "--host", HOST, "--port", port]
    server = stack.enter_context(buildah.run("hyac-env", settings, *serve))
    stack.push(lambda failed, *_: failed and print(server.output))
    url = f"http://{HOST}:{port}"
    with httpx.Client(base_url=url, trust_env=False) as http:
        wait_until(lambda: http.get("/health/ready").is_success, ignore=httpx.TransportError)
        for page in "/admin/login/", "/static/panel/theme.css":
            http.get(page).raise_for_status()
    return Api(url, read_variables(out / "first")["HYAC_TOKEN"])


def follow_a_change(buildah, api):
    app_id = api.create_application({"GREETING": "hello"})
    watch = ["/opt/hyac-watch/hyac-watch", "--on-change", "auto", "--"]
    program = ["sh", "-c", 'echo "says $GREETING"; exec sleep 600']
    with buildah.run("application", api.watcher_environment(app_id), *watch, *program) as running:
        running.wait_for("says hello")
        api.change(app_id, {"GREETING": "again"})
        running.wait_for("says again")


if __name__ == "__main__":
    main()
