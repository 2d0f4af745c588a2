"""`nox` runs lint, types, tests and package. Arguments after `--` go to pytest or the benchmark."""

import shutil

import nox

nox.options.sessions = ["lint", "types", "tests", "package"]
nox.options.reuse_venv = "yes"
PROJECT = nox.project.load_toml("pyproject.toml")


def install(session, project, *groups):
    shutil.rmtree("build", ignore_errors=True)  # setuptools would package what it finds there
    session.install(project, *nox.project.dependency_groups(PROJECT, *groups))


@nox.session
def lint(session):
    session.install(*nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session):
    """mypy reads the installed package: the four folders are one package only once installed."""
    install(session, ".", "types")
    session.run("mypy", "-p", "cudadoctor")


@nox.session
def tests(session):
    install(session, ".[cu13]", "test")
    session.run(
        "pytest", "-q", "-n", "logical", "--maxprocesses=4", "-m", "not package", *session.posargs
    )


@nox.session
def package(session):
    """Builds the distribution and installs it in the ways that users do."""
    install(session, ".", "test")
    session.run("pytest", "-q", "-m", "package", *session.posargs)


@nox.session
def bench(session):
    """`nox -s bench -- certificate` needs a GPU; `nox -s bench` does not."""
    name, *rest = session.posargs or ["offline"]
    install(session, ".[cu13]", "test", "bench")
    session.run("python", f"benchmarks/{name}.py", *rest)


@nox.session
def docs(session):
    install(session, ".")
    session.run("python", "docs/generate.py")
