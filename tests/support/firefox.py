"""Firefox, driven by Selenium. Playwright drives only a Firefox of its own making."""

import contextlib
import os
from pathlib import Path
from unittest import mock

from hyac_site.stack.programs import Program, install, locate

FIREFOX = Program("firefox", "firefox", oldest=(128, 0))
GECKODRIVER = Program("geckodriver", "geckodriver", oldest=(0, 35))
# Firefox links to these even with no window, and its package does not bring them.
_LIBRARIES = [Program("gtk-launch", "gtk3"), Program("aserver", "alsa-lib", version_command="-h")]
# With no names to look up and no proxy, its background services reach nobody.
_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}


def programs():
    """The paths of Firefox and of its driver, and the environment that they need."""
    prefixes = [Path(install(library)).parents[1] for library in _LIBRARIES]
    needed = {"LD_LIBRARY_PATH": ":".join(str(prefix / "lib") for prefix in prefixes)}
    with mock.patch.dict(os.environ, needed):
        found = Path(locate(FIREFOX))
    # conda-forge's is a script, and the driver wants the program itself.
    program = found.parent / "FirefoxApp" / "firefox"
    return str(program if program.exists() else found), locate(GECKODRIVER), needed


@contextlib.contextmanager
def firefox():
    from selenium import webdriver

    program, driver, needed = programs()
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    for name, value in _PREFERENCES.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(driver, env={**os.environ, **needed})
    with webdriver.Firefox(options, service) as browser:
        browser.set_window_size(1280, 900)
        yield browser
