"""What features add to the panel. Call these from the feature's `admin.py`.

`page` is always a name given to `page()`, without the `admin:` namespace.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal

from django import forms
from django.views import View

from applications.access import Permission
from applications.actors import Actor
from applications.models import Application
from envvars.values.changes import ChangeSet

_BY_ORDER = attrgetter("order")


def _always(_subject: object) -> bool:
    return True


@dataclass(frozen=True)
class Link:
    label: str
    page: str
    order: int
    shown: Callable[[Actor], bool]


@dataclass(frozen=True)
class Tab:
    label: str
    page: str
    order: int
    permission: Permission
    shown: Callable[[Application], bool]
    count: Callable[[Application], int] | None


@dataclass(frozen=True)
class SlotTemplate:
    template: str
    order: int
    context: Callable[[Any], Mapping[str, Any] | None] | None


@dataclass(frozen=True)
class Column:
    label: str
    template: str
    cells: Callable[[Sequence[Application]], Sequence[Any]]


@dataclass(frozen=True)
class Attention:
    """A line of the home page's "Needs attention"."""

    title: str
    url: str
    app_id: str = ""
    detail: str = ""
    level: Literal["danger", "warning", "info"] = "warning"
    time: datetime | None = None


@dataclass(frozen=True)
class Publication:
    """A reviewed change set, with its reason and base revision, on its way out."""

    actor: Actor
    application: Application
    change_set: ChangeSet
    override: bool
    # The same for every submission of one review.
    idempotency_key: str


@dataclass(frozen=True)
class PublishMethod:
    """Another way to publish, offered in the review step beside "Publish now"."""

    name: str
    label: str
    description: str
    button: str
    form: type[forms.Form]
    # Gets the form's cleaned data, and returns a message and the URL to go to. A Refusal that
    # names a field of the form shows there.
    publish: Callable[[Publication, dict[str, Any]], tuple[str, str]]
    shown: Callable[[Application], bool] = _always
    order: int = 50


PAGES: dict[str, tuple[str, type[View]]] = {}
NAVIGATION: list[Link] = []
TABS: list[Tab] = []
SLOTS: defaultdict[str, list[SlotTemplate]] = defaultdict(list)
ATTENTION: list[Callable[[Actor], Iterable[Attention]]] = []
COLUMNS: list[Column] = []
PUBLISH_METHODS: list[PublishMethod] = []


def page(route: str, view: type[View], name: str) -> None:
    """Serve `view` at /admin/`route`, to people who are logged in, as `admin:name`."""
    if name in PAGES:
        raise ValueError(f"The panel already has a page named {name}.")
    PAGES[name] = route, view


def navigation(
    label: str, page: str, *, order: int, shown: Callable[[Actor], bool] = _always
) -> None:
    """A link in the top bar. Home is 0, Applications 10, Groups 20, Audit 80 and People 90."""
    insort(NAVIGATION, Link(label, page, order, shown), key=_BY_ORDER)


def tab(
    label: str,
    page: str,
    *,
    order: int,
    permission: Permission = Permission.VIEW,
    shown: Callable[[Application], bool] = _always,
    count: Callable[[Application], int] | None = None,
) -> None:
    """An application's tab. Variables is 0, History 10, Instances 20, Access 80, Settings 90."""
    insort(TABS, Tab(label, page, order, permission, shown, count), key=_BY_ORDER)


def slot(
    name: str,
    template: str,
    context: Callable[[Any], Mapping[str, Any] | None] | None = None,
    *,
    order: int = 50,
) -> None:
    """Render `template` inside another page, with that page's context.

    `context` gets the page's view and returns more, or None to show nothing. The slots:

        application.banners   above each tab of an application
        variables.actions     buttons beside the editor's own
        revision.delivery     under a revision that is shown or was just published: `view.number`
        lifecycle.warnings    on the pages that archive, restore and delete
        settings.sections     cards on an application's settings
        applications.actions  buttons above the list of applications
        person.actions        buttons on a person's page, which has `person`
        person.sections       cards there and where their password is set: `view.person`
        offboard.sections     cards above the report on a person who leaves: `view.report`
        account.menu          links in the menu under the operator's name; there may be no view
    """
    insort(SLOTS[name], SlotTemplate(template, order, context), key=_BY_ORDER)


def column(
    label: str, template: str, cells: Callable[[Sequence[Application]], Sequence[Any]]
) -> None:
    """A column in the list of applications. `cells` gives `template` a `cell` for each."""
    COLUMNS.append(Column(label, template, cells))


def attention(source: Callable[[Actor], Iterable[Attention]]) -> None:
    """`source` lists what this actor should look at, in a fixed number of queries."""
    ATTENTION.append(source)


def publish_method(method: PublishMethod) -> None:
    insort(PUBLISH_METHODS, method, key=_BY_ORDER)
