import json

from applications import audit


def test_page_of_the_audit_log_is_read_in_the_order_of_an_index(root):
    explained = json.loads(audit.search(root.actor, audit.Filter())[:50].explain())
    plan = json.dumps(explained.get("queryPlanner") or explained["stages"][0])
    assert "audit_by_time" in plan
    assert "COLLSCAN" not in plan
