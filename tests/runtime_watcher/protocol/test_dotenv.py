import io

import dotenv
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from runtime_watcher.protocol.dotenv import PYTHON, misreaders, render

VALUES = st.text(st.sampled_from("'\"\\$#` \t\n\r=an{}é"))


# The last python-dotenv for Python 3.9 misreads a value that ends in a backslash.
@pytest.mark.server_python
@given(first=VALUES, second=VALUES)
@example(first="ends in \\", second='"')
def test_what_is_rendered_parses_back(first, second):
    variables = {"A": first, "b.c": second}

    text = io.StringIO(render(variables), newline=None)

    seen = dotenv.dotenv_values(stream=text, interpolate=False)
    assert all(seen[k] == v or PYTHON in misreaders(k, v) for k, v in variables.items())


def test_values_get_the_least_quoting_that_is_safe():
    rendered = render({"C": "it's\n", "B": "$x y", "A": "db://h:1/x"})

    assert rendered == "A=db://h:1/x\nB='$x y'\nC=\"it's\n\"\n"
