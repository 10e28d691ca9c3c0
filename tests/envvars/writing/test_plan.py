import pytest
from hypothesis import given
from hypothesis import strategies as st

from applications.errors import Invalid
from envvars.values.changes import ChangeSet, Edit
from envvars.values.state import Contents
from envvars.writing.plan import plan
from tests.fixtures import plain


def after(before=None, **edits):
    return plan(before or Contents(), ChangeSet(edits)).after


def template(text):
    return plain(text, template=True)


def test_a_dollar_means_nothing_outside_a_template():
    assert after(A=plain("${A} $$")).resolved["A"].value == "${A} $$"


def test_a_template_expands_references_once_and_a_doubled_dollar_is_one():
    resolved = after(
        EMPTY=plain(""),
        LITERAL=plain("${EMPTY}"),
        INNER=template("<${EMPTY}${LITERAL}>"),
        OUTER=template("${INNER} $${INNER} $5"),
    ).resolved

    assert resolved["OUTER"].value == "<${EMPTY}> ${INNER} $5"


def test_whatever_is_resolved_from_a_secret_is_secret():
    resolved = after(S=Edit("x"), A=template("${S}"), B=template("${A}"), C=template("c")).resolved

    assert [resolved[key].secret for key in "ABC"] == [True, True, False]


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ({"A": template("${B}"), "B": template("${A}")}, "cycle: . -> . -> ."),
        ({"A": template("${A}")}, "cycle: A -> A"),
        ({"A": template("${NOPE}")}, "A: it refers to NOPE"),
        ({"A": template("${B:-x}")}, "A: a reference is written"),
        ({"A": template("${B}" * 16000), "B": plain("x" * 65536)}, "A: it expands past 65536"),
        ({"B": plain("x" * 65536)} | {f"A{n}": template("${B}") for n in range(1999)}, "in all"),
    ],
    ids=["cycle", "itself", "missing", "default", "large", "many"],
)
def test_a_bad_template_is_refused_by_key(edits, cause):
    with pytest.raises(Invalid, match=cause):
        after(**edits)


def test_a_long_chain_of_references_needs_no_recursion():
    chain = {f"K{n}": template(f"${{K{n + 1}}}") for n in range(1999)}

    assert after(**chain, K1999=plain("end")).resolved["K0"].value == "end"


def test_a_variable_that_a_template_needs_cannot_be_deleted():
    before = after(A=plain("1"), B=template("${A}"))

    with pytest.raises(Invalid, match="B: it refers to A"):
        plan(before, ChangeSet(unset=frozenset("A")))


@pytest.mark.parametrize(
    ("flags", "good", "bad"),
    [
        ({"type": "integer"}, ["0", "-12"], ["", "1.0", " 1", "1_000", "٣", "1\n"]),
        ({"type": "boolean"}, ["true", "False", "0"], ["", "maybe"]),
        (
            {"type": "url"},
            ["https://a.example/x", "sqlite:///db"],
            ["a.example", "h:80", "x://[", "a://"],
        ),
        ({"type": "json"}, ["{}", "9" * 5000], ["{a: 1}", "NaN", "[" * 60000]),
        ({"type": "choice", "choices": ("a", "b")}, ["b"], ["B", ""]),
    ],
    ids=["integer", "boolean", "url", "json", "choice"],
)
def test_every_later_write_must_satisfy_the_type(flags, good, bad):
    before = after(A=plain(good[0], **flags))

    assert [after(before, A=Edit(value)).own["A"].value for value in good] == good
    for value in bad:
        with pytest.raises(Invalid, match=f"A: its type is {flags['type']}"):
            after(before, A=Edit(value))


def test_a_templates_type_is_checked_when_what_it_refers_to_changes():
    before = after(A=plain("1"), PORT=plain("80${A}", template=True, type="integer"))

    with pytest.raises(Invalid, match="PORT"):
        after(before, A=Edit("x"))


variables = st.dictionaries(st.sampled_from("ABCD"), st.builds(Edit, st.text("xy"), st.booleans()))


@given(variables, variables, st.booleans())
def test_undoing_the_changes_of_a_plan_gives_back_the_state_before_it(first, second, prune):
    before = after(**first)
    forward = plan(before, ChangeSet(second, prune=prune))

    undo = ChangeSet.reaching((change.key, change.before) for change in forward.changes)

    assert plan(forward.after, undo).after == before
