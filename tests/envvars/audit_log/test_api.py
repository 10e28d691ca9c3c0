import csv
import io

import pytest

from applications import audit
from applications.models import AuditEntry


def rows(caller, query=""):
    answer = caller.get(f"/api/v1/audit/export/?{query}", HTTP_ACCEPT="text/csv")
    data = answer.getvalue()
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_the_export_is_filtered_holds_no_value_and_is_audited(editor, root):
    editor.write(A="hunter2")
    root.write(A="hunter3", B="1")

    [row] = rows(root, "person=ed&key=A")

    assert (row["action"], row["app_id"], row["keys"]) == ("variables.change", "shop", "A")
    assert "hunter" not in str(rows(root))
    assert AuditEntry.objects.filter(action="audit.export").count() == 2


def test_nobody_exports_more_than_they_can_list(stranger, app_token):
    assert rows(stranger, "app_id=shop") == []
    assert app_token("read").get("/api/v1/audit/export/").status_code == 403


@pytest.mark.parametrize(
    ("typed", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("\t-2", "\t'-2"),
        ("ok;+cmd", "ok;'+cmd"),
        ("007", "'007"),
        ("1-2", "'1-2"),
        ('Zürich, "new"\nline', 'Zürich, "new"\nline'),
    ],
)
def test_a_spreadsheet_gets_text(root, typed, cell):
    audit.record(root.actor, "test.note", reason=typed)

    assert rows(root, "action=test.note")[0]["reason"] == cell


def test_many_keys_go_on_in_further_rows_instead_of_overflowing_a_cell(root):
    keys = [f"K{number:0254}" for number in range(400)]
    audit.record(root.actor, "test.note", keys=keys)

    cells = [row["keys"] for row in rows(root, "action=test.note")]

    assert " ".join(cells).split() == keys
    assert max(map(len, cells)) <= 32_767
