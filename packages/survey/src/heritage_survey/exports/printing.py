"""Printing a page to PDF with the Chrome, Edge or Chromium that is on the machine."""

import os
import shutil
import subprocess
from pathlib import Path

from heritage_core import OutputError

_BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
    r"%ProgramFiles(x86)%\Microsoft\Edge\Application\msedge.exe",
)
_OPTIONS = (
    *("--headless", "--no-first-run", "--use-mock-keychain", "--password-store=basic"),
    *("--no-pdf-header-footer", "--generate-pdf-document-outline"),
    # The page needs no network, and the browser must not use one for itself.
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
_TIME_LIMIT = 1800
_BY_HAND = "end the name in .html, and print that page from any browser"


def find_browser() -> str:
    """Return the program that HERITAGE_CHROMIUM names, or else a browser in a usual place."""
    chosen = os.environ.get("HERITAGE_CHROMIUM")
    for name in [chosen] if chosen else _BROWSERS:
        if program := shutil.which(os.path.expandvars(name)):
            return program
    raise OutputError(
        f"a PDF needs Chrome, Edge or Chromium, and {chosen or 'one'} could not be found; "
        f"give its path in HERITAGE_CHROMIUM, or {_BY_HAND}"
    )


def print_to_pdf(browser: str, page: Path, pdf: Path) -> None:
    """Print the HTML file `page` to `pdf`. The `browser` gets a new profile beside the page."""
    page, pdf = page.resolve(), pdf.resolve()
    command = [browser, *_OPTIONS, f"--user-data-dir={page.parent / 'profile'}"]
    if os.name == "posix" and os.getuid() == 0:  # As root, it will not start with a sandbox.
        command.append("--no-sandbox")
    try:
        subprocess.run(
            [*command, f"--print-to-pdf={pdf}", page.as_uri()],
            capture_output=True,
            timeout=_TIME_LIMIT,
            check=True,
        )
        pdf.stat()
    except (OSError, subprocess.SubprocessError) as error:
        raise OutputError(f"{browser} could not print the PDF; {_BY_HAND}") from error
