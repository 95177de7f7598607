"""Installs the project outside the checkout. Its dependencies are borrowed from the running environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests import ROOT
from tests.conftest import lacking
from tests.kit import Site

OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]


def run(*command, cwd):
    env = {"PATH": os.environ["PATH"], "HOME": str(cwd)}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A copy of the working tree, so that edits not yet committed are tested too."""
    copy = tmp_path_factory.mktemp("repository")
    skipped = shutil.ignore_patterns(".*", "__pycache__", "ekg-demo", "credentials.ini", "ekg.env")
    shutil.copytree(ROOT, copy, ignore=skipped, dirs_exist_ok=True)
    return copy


def install(source, folder):
    """The bin folder of a new environment that holds the project."""
    venv.create(folder / "env", symlinks=True)
    (site,) = folder.glob("env/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--ignore-installed", "--no-compile", *OFFLINE]
    run(folder / "env/bin/python", "-m", "pip", "install", *options, source, cwd=folder)
    return folder / "env/bin"


@pytest.fixture(scope="module")
def installed(repository, tmp_path_factory):
    """From a wheel."""
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=repository)
    return install(*folder.glob("*.whl"), folder)


def contents(programs):
    """Each file that the project installed, but for pip's notes on where it came from."""
    (site,) = programs.parent.glob("lib/*/site-packages")
    (record,) = site.glob("ekg_etl-*/RECORD")
    names = {line.partition(",")[0] for line in record.read_text().splitlines()}
    return {
        name: (site / name).read_bytes().replace(bytes(programs), b"")
        for name in names
        if not name.endswith(("/RECORD", "/direct_url.json"))
    }


def test_a_git_url_installs_the_same_files_as_the_wheel(installed, repository, tmp_path):
    if not shutil.which("git"):
        lacking("Git is not installed. Run: apt-get install git")
    run("git", "init", cwd=repository)
    run("git", "add", ".", cwd=repository)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy", cwd=repository)
    from_git = install(f"git+{repository.as_uri()}", tmp_path)
    assert contents(from_git) == contents(installed)
    assert {"ekg/pipeline.py", "../../../bin/ekg-etl"} <= contents(from_git).keys()
    assert "--mode" in run(from_git / "ekg-etl", "--help", cwd=tmp_path)


def test_the_demo_runs(installed, tmp_path):
    run(installed / "ekg-etl", "demo", "shop", cwd=tmp_path)
    assert (tmp_path / "shop/ekg.env").is_file()


@pytest.mark.parametrize("name", ["queries.ini", "meta_schema.sql", "run_schema.sql", "secrets/base.py"])
def test_the_root_files_come_along(installed, repository, tmp_path, name):
    code = f"from ekg.root import root_file; print(root_file({name!r}))"
    path = Path(run(installed / "python", "-c", code, cwd=tmp_path).strip())
    assert path.is_relative_to(installed.parent)
    assert path.read_bytes() == (repository / name).read_bytes()


def test_secrets_resolve_and_the_standard_module_stays_in_place(installed, tmp_path):
    (tmp_path / "credentials.ini").write_text("[db]\nusername = reader\n")
    code = (
        "import pathlib, secrets; from ekg.settings.credentials import Credentials; "
        "print(Credentials(['ini'], pathlib.Path.cwd()).resolve('db')['username'], pathlib.Path(secrets.__file__).name)"
    )
    assert run(installed / "python", "-c", code, cwd=tmp_path).split() == ["reader", "secrets.py"]


OUTSIDE_PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "outside"
version = "1"
entry-points."ekg_etl.secret_providers".outside = "outside:Provider"
"""
OUTSIDE_PROVIDER = """
from ekg.secrets.base import SecretsProvider

class Provider(SecretsProvider):
    def resolve(self, ref):
        return {"username": %r, "password": %r} if ref == "db" else None
"""


def test_a_run_takes_its_logins_from_an_outside_packages_provider(installed, postgres, tmp_path):
    package = tmp_path / "package"
    (package / "outside").mkdir(parents=True)
    (package / "pyproject.toml").write_text(OUTSIDE_PROJECT)
    (package / "outside/__init__.py").write_text(OUTSIDE_PROVIDER % (postgres.user, postgres.password))
    run(installed / "python", "-m", "pip", "install", *OFFLINE, package, cwd=tmp_path)
    site = Site(tmp_path, postgres)
    site.node("Number", {"table_name": "numbers", "override_query": "SELECT 1 AS id"}, "id")
    variables = site.environment() | {"EKG_SECRET_PROVIDERS": "outside"}
    (tmp_path / "ekg.env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    run(installed / "ekg-etl", "--mode", "full", cwd=tmp_path)
    assert list(site.graph()[0]) == ["1"]
