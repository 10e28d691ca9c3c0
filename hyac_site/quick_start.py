"""Importing this, before Django is set up, shortens the start of each process."""

import gc
import sys

from django.core.exceptions import ImproperlyConfigured


class _NoGdal:
    """Tells the MongoDB backend at once that there is no GDAL, which we never use.

    Left to look for it, Django runs ldconfig, gcc and ld about a hundred times.
    """

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "django.contrib.gis.gdal":
            raise ImproperlyConfigured("Hyac Env does not use GDAL.")


sys.meta_path.insert(0, _NoGdal())
# Python 3.11 looks for garbage after every 700 new objects, and finds none in start-up.
gc.set_threshold(max(gc.get_threshold()[0], 10_000))
