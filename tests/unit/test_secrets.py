import logging
import os
import pickle
import shutil
import subprocess
import sys
import traceback

import pytest

from ekg.errors import EkgError
from ekg.settings import load_settings
from ekg.settings.credentials import Credentials
from tests import ROOT

REF = "prod/meta-db"

RECIPE_PROVIDER = """
from secrets.base import AccessDenied, SecretsProvider

class MySecretsProvider(SecretsProvider):
    def resolve(self, ref):
        if ref == "broken":
            raise OSError("denied for " + "hunter2")
        if ref == "locked":
            raise AccessDenied("no right")
        return {"username": "mine", "password": ref[::-1]} if ref == "known" else None
"""


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    """An empty working folder and home, and an environment that is thrown away."""
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "user")})
    monkeypatch.chdir(tmp_path)


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    path.chmod(0o600)
    return path


def login(name):
    return f"[{REF}]\nusername = {name}\npassword = pw\n"


def python(code, cwd, path=()):
    env = {"PYTHONPATH": os.pathsep.join(map(str, path))}
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "password",
    ["100%", "%(host)s", "a#b", "a #b", "#a", "a ;b", ";a", '"a"', "'a", "a  b", "a=b:c", "${HOME}", "\\n", "ü\x85ß"],
)
def test_a_password_is_read_as_typed(tmp_path, password):
    write(tmp_path / "credentials.ini", f"[{REF}]\nusername = u\npassword = {password}\n")
    assert Credentials(["ini"], tmp_path).resolve(REF) == {"username": "u", "password": password}


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff[{REF}]\r\nusername = u\r\npassword = pw\r\n",
        f"[{REF}]\rusername = u\rpassword = pw",
        f"[{REF}]\nusername = u\n    password = pw\n",
        f'[{REF}]\nusername = "u"  # note\npassword = pw\n',
        f"[{REF}]\nusername = u ; note\npassword = pw\n",
        f"; note\n\n[ {REF} ]  \n\tUserName: u\t\n# note\nPASSWORD=pw \nhost =\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    write(tmp_path / "credentials.ini", text)
    assert Credentials(["ini"], tmp_path).resolve(REF) == {"username": "u", "password": "pw"}


@pytest.mark.parametrize(
    ("text", "encoding", "problem"),
    [
        ("password = hunter2\n", "utf-8", "line 1 is outside any section"),
        (f"[{REF}]\nusername = u\nhunter2\n", "utf-8", "line 3 is neither"),
        (f"[{REF}]\nhunter2==\nhunter2==\n", "utf-8", "line 3 repeats"),
        (f"[{REF}]\npassword = hunter2\n", "utf-16", "Save it as UTF-8"),
        (f"[{REF}]\npassword = hunter2é\n", "cp1252", "Save it as UTF-8"),
    ],
)
def test_a_broken_file_stops_the_lookup_and_is_not_quoted(tmp_path, text, encoding, problem):
    write(tmp_path / "credentials.ini", text, encoding)
    os.environ["PROD_META_DB_USERNAME"] = "fallback"
    with pytest.raises(EkgError, match=problem) as caught:
        Credentials(["ini"], tmp_path).find(REF)
    assert caught.value.exit_code == 2
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(("typed", "warns"), [('"hunter2"', True), ("hunter2 # note", True), ('"hunter2#;', False)])
def test_a_password_that_looks_quoted_or_commented_warns(tmp_path, caplog, typed, warns):
    write(tmp_path / "credentials.ini", f"[{REF}]\npassword = {typed}\n")
    assert Credentials(["ini"], tmp_path).resolve(REF) == {"password": typed}
    assert ("is used as typed" in caplog.text) == warns
    assert "hunter2" not in caplog.text


def test_the_first_existing_file_wins(tmp_path, caplog):
    named = tmp_path / "named.ini"
    places = [named, *(tmp_path / folder / "credentials.ini" for folder in ("work", ".", "user/.ekg"))]
    for number, path in enumerate(places):
        write(path, login(number))
    os.environ["EKG_CREDENTIALS_FILE"] = str(named)
    for number, path in enumerate(places):
        assert Credentials(["ini"], tmp_path / "work").resolve(REF)["username"] == str(number)
        path.unlink()
    assert f"There is no credentials file at {named}" in caplog.text


@pytest.mark.parametrize(("mode", "warnings"), [(0o600, 0), (0o400, 0), (0o640, 1), (0o604, 1)])
def test_a_file_that_others_can_read_warns_once(tmp_path, caplog, mode, warnings):
    path = write(tmp_path / "my keys.ini", login("u"))
    path.chmod(mode)
    credentials = Credentials(["ini"], tmp_path, path)
    credentials.resolve(REF)
    credentials.find("other")
    assert caplog.text.count(f"chmod 600 '{path}'") == warnings


@pytest.mark.parametrize(
    ("providers", "winner"), [(["ini", "env"], "ini"), (["env", "ini"], "env"), (["aws"], "env"), ([], "env")]
)
def test_providers_are_asked_in_order_and_env_is_always_there(tmp_path, providers, winner):
    write(tmp_path / "credentials.ini", login("ini"))
    os.environ.update(PROD_META_DB_USERNAME="env", PROD_META_DB_PASSWORD="pw")
    assert Credentials(providers, tmp_path).resolve(REF) == {"username": winner, "password": "pw"}


def test_a_host_alone_in_the_environment_is_not_a_secret(tmp_path):
    os.environ["PROD_META_DB_HOST"] = "db"
    assert Credentials(["env"], tmp_path).find(REF) is None
    os.environ["PROD_META_DB_PASSWORD"] = " pw "
    assert Credentials(["env"], tmp_path).find(REF) == {"password": " pw ", "host": "db"}


def test_an_unresolved_ref_lists_what_was_tried(tmp_path):
    path = write(tmp_path / "credentials.ini", "[prod/meta_db]\nusername = u\n")
    with pytest.raises(RuntimeError) as caught:
        Credentials(["aws", "ini"], tmp_path).resolve(REF)
    assert caught.value.exit_code == 2
    message = str(caught.value)
    assert message.startswith("No secrets provider could resolve ref 'prod/meta-db'. Tried aws (skipped: ")
    assert f"ini ({path} has no such section; the nearest is [prod/meta_db])" in message
    assert "env (PROD_META_DB_USERNAME and PROD_META_DB_PASSWORD are not set)" in message


def test_an_unknown_provider_is_refused_before_any_lookup(tmp_path):
    with pytest.raises(EkgError, match=r"Unknown secret provider 'inni'.*EKG_SECRET_PROVIDERS.*ini") as caught:
        Credentials(["env", "inni"], tmp_path)
    assert caught.value.exit_code == 2


def test_secrets_are_cached_but_neither_pickled_nor_logged(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "ekg")
    os.environ["PROD_META_DB_PASSWORD"] = "hunter2"
    credentials = Credentials(["env"], tmp_path)
    credentials.resolve(REF).clear()
    os.environ["PROD_META_DB_PASSWORD"] = "rotated"
    assert credentials.resolve(REF) == credentials.find(REF) == {"password": "hunter2"}
    assert b"hunter2" not in pickle.dumps(credentials)
    assert pickle.loads(pickle.dumps(credentials)).resolve(REF) == {"password": "rotated"}
    assert REF in caplog.text and "hunter2" not in caplog.text


def test_the_env_file_reaches_the_providers(tmp_path):
    tenant = "123e4567-e89b-12d3-a456-426614174000"
    write(tmp_path / "job/keys.ini", login("u"))
    lines = f"GSR_CLIENT_ID={tenant}\nGSR_INST_ID={tenant}\nEKG_SECRET_PROVIDERS=ini\nEKG_CREDENTIALS_FILE=keys.ini\n"
    settings = load_settings(write(tmp_path / "job/ekg.env", lines + "PROD_RUN_DB_PASSWORD=pw\n"))
    credentials = Credentials.from_settings(settings)
    assert credentials.resolve(REF)["username"] == "u"
    assert credentials.resolve("prod/run-db") == {"password": "pw"}


def test_the_example_file_has_the_default_refs(tmp_path):
    credentials = Credentials(["ini"], tmp_path, ROOT / "credentials.ini.example")
    assert [credentials.resolve(ref)["dbname"] for ref in (REF, "prod/run-db")] == ["meta", "run"]


@pytest.fixture
def checkout(tmp_path):
    for folder in ("ekg", "secrets"):
        shutil.copytree(ROOT / folder, tmp_path / "checkout" / folder)
    return tmp_path / "checkout"


def test_the_standard_module_still_works_in_a_checkout(checkout):
    code = (
        "import numpy.random, secrets; numpy.random.default_rng(); print(secrets.__file__, len(secrets.token_hex(4)))"
    )
    assert python(code, checkout) == f"{checkout / 'secrets/__init__.py'} 8"


def test_the_diagnostic_one_liner(checkout):
    write(checkout / "credentials.ini", login("u"))
    code = (
        "from secrets.ini_file import IniSecretsProvider; from pathlib import Path; "
        "print(IniSecretsProvider(Path('credentials.ini')).resolve('prod/meta-db'))"
    )
    assert python(code, checkout) == "{'username': 'u', 'password': 'pw'}"


ASK_MY_PROVIDER = """
from pathlib import Path
from ekg.settings.credentials import Credentials
credentials = Credentials(["myprovider"], Path.cwd())
print(credentials.resolve("known"), credentials.find("unknown") or credentials.find("locked"))
try:
    credentials.find("broken")
except RuntimeError as error:
    print(error)
"""


def assert_my_provider_answered(output):
    found, failed = output.splitlines()
    assert found == "{'username': 'mine', 'password': 'nwonk'} None"
    assert "'myprovider' failed with OSError" in failed and "hunter2" not in failed


@pytest.mark.parametrize("checkout_leads", [True, False])
def test_a_provider_added_to_the_map(checkout, tmp_path, checkout_leads):
    write(checkout / "secrets/my_provider.py", RECIPE_PROVIDER)
    base = checkout / "secrets/base.py"
    before, start, after = base.read_text().partition("    _MAP")
    after = after.replace("{\n", '{\n        "myprovider": lambda: MySecretsProvider(**kwargs),\n', 1)
    base.write_text(f"{before}    from secrets.my_provider import MySecretsProvider\n{start}{after}")
    first = "" if checkout_leads else f"import secrets, sys; sys.path.insert(0, {str(checkout)!r})"
    assert_my_provider_answered(python(first + ASK_MY_PROVIDER, checkout if checkout_leads else tmp_path))


def test_a_provider_from_another_package(checkout, tmp_path):
    site = tmp_path / "site"
    write(site / "mine.py", RECIPE_PROVIDER)
    write(site / "mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    write(site / "mine-1.dist-info/entry_points.txt", "[ekg_etl.secret_providers]\nmyprovider = mine:MySecretsProvider")
    assert_my_provider_answered(python(ASK_MY_PROVIDER, checkout, [site]))
