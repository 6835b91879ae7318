"""Driving a report in Chromium."""

import io
from contextlib import contextmanager
from pathlib import Path

import pandas as pd


@contextmanager
def opened(chromium, path, **options):
    """Fails on any message in the console, and on any request but for the page itself."""
    page, problems = chromium.new_page(**options), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    own = (path.as_uri(), "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not problems


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return Path(download.value.path()).read_bytes()


def exported(page):
    return pd.read_csv(io.BytesIO(downloaded(page, page.locator("#export"))))
