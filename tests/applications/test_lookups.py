import pytest

from applications import members, people
from applications.errors import Conflict, NotFound
from applications.models import User

NAMES = ["j.doe", "jadoe", "+4915112345", "a_b", "a+b", "aab"]


def test_a_name_is_text_in_every_lookup(root, shop):
    for name in NAMES:
        people.create(root.actor, name)
    with pytest.raises(Conflict):
        people.create(root.actor, "J.Doe")

    for stem in "exact", "contains", "startswith", "endswith":
        for lookup in stem, f"i{stem}":
            for text in *NAMES, ".*", "(", "[", "\\", "$username", "%":
                found = User.objects.filter(**{f"username__{lookup}": text})
                assert [user.username for user in found] == [text] * (text in NAMES), lookup
    with pytest.raises(NotFound):
        members.remove(root.actor, "shop", "$hyac_users.username")
