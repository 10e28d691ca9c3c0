"""Instances that exist only as reports."""

from envvars.fleet import reporting, updates
from envvars.values import state as states
from runtime_watcher.protocol.reports import InstanceReport


def take_reports(application, reports, now=None):
    """As the route does, with no request."""
    reporting.take(application, updates.read({"instances": [vars(each) for each in reports]}), now)


def report_instances(application, *instances):
    """Each is a dict of fields. They are web-1 with pid 1 and so on, and current by default."""
    head = states.load(application).head
    reports = []
    for pid, fields in enumerate(instances, start=1):
        name = f"web-{pid}"
        current = {"hostname": name, "pid": pid, "epoch": head.epoch, "revision": head.revision}
        reports.append(InstanceReport(id=name, container=name, **{**current, **fields}))
    take_reports(application, reports)
