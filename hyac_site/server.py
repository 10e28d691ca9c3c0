"""`python -m hyac_site.server`: one server process."""

import argparse

import uvicorn
from django.conf import settings


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve the panel, the API and the gateway.")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()

    from hyac_site.asgi import application

    uvicorn.run(
        application,
        host=options.host,
        port=options.port,
        forwarded_allow_ips=settings.HYAC_TRUSTED_PROXIES,
        log_config=None,
        access_log=False,
    )


if __name__ == "__main__":
    main()
