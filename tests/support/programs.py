"""Programs that several tests and benchmarks fetch at their first use, through `locate`."""

from hyac_site.stack.programs import Program

BUBBLEWRAP = Program("bwrap", "bubblewrap")
ETCD = Program("etcd", "etcd", oldest=(3, 4))
