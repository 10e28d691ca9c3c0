"""Importing this tells the MongoDB backend at once that there is no GDAL, which we never use.

Left to look for it, Django runs ldconfig, gcc and ld about a hundred times in each process, which
is a third of its start-up.
"""

import sys

from django.core.exceptions import ImproperlyConfigured


class _NoGdal:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "django.contrib.gis.gdal":
            raise ImproperlyConfigured("Hyac Env does not use GDAL.")


sys.meta_path.insert(0, _NoGdal())
