"""The service's tests, in an environment of their own."""

import nox

nox.options.default_venv_backend = "uv"


@nox.session
def tests(session: nox.Session) -> None:
    """Test the service on the stand-in model. Any download of weights would fail."""
    session.install("--quiet", "-e", ".", "--group=test")
    session.run("pytest", *session.posargs, env={"HF_HUB_OFFLINE": "1"})
