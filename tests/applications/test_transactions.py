import pytest

from applications.errors import TooLarge
from applications.models import AuditEntry
from applications.mongo import database


@pytest.mark.parametrize("excess", [1000, 1_000_000])
def test_a_row_past_mongodbs_limit_is_a_refusal(excess):
    def work():
        batch = database.Batch()
        batch.insert(AuditEntry(reason="x" * (2**24 + excess)))
        batch.send()

    with pytest.raises(TooLarge):
        database.transact(work)
    assert not AuditEntry.objects.exists()
