"""What init reads from its argument, and what it leaves in the folder."""

import stat
from pathlib import Path

import pytest

from ekg.authoring.inference import Choice
from ekg.authoring.inference.address import parse_address
from ekg.authoring.initializer import Initializer
from ekg.errors import EkgError, SettingsError
from tests.integration.init.newcomer import on_postgres, sql
from tests.program import only_error, program

THINGS = "CREATE TABLE things (id int PRIMARY KEY); INSERT INTO things VALUES (1)"


@pytest.mark.parametrize(
    ("text", "driver", "extra"),
    [
        ("postgresql://me:p%40ss@db:5/shop?sslmode=require", "psycopg2", {"sslmode": "require"}),
        ("POSTGRES://me:p@ss@db:5/shop/", "psycopg2", {}),
        ("postgresql+asyncpg://me:p%40ss@db:5/shop", "psycopg2", {}),
        ("postgresql+psycopg://me:p%40ss@db:5/shop", "psycopg", {}),
        ("jdbc:postgresql://db:5/shop?user=me&password=p%40ss", "psycopg2", {}),
        (
            "mysql://me:p%40ss@db:5/shop?connect_timeout=3&ssl_disabled=true",
            "pymysql",
            {"connect_timeout": 3, "ssl_disabled": True},
        ),
        ("mysql+mysqldb://me:p%40ss@db:5/shop", "MySQLdb", {}),
        ("mariadb+mariadbconnector://me:p%40ss@db:5/shop", "mariadb", {}),
        ("sqlserver://me:p%40ss@db:5/shop", "pymssql", {}),
        ("mssql://me:p%40ss@db:5/shop?driver=ODBC+Driver+18", "pyodbc", {"driver": "ODBC Driver 18"}),
        ("oracle://me:p%40ss@db:5/?service_name=shop", "oracledb", {}),
    ],
)
def test_a_url_leads_to_its_driver(text, driver, extra):
    address = parse_address(text, Path.cwd())
    source = address.source
    assert (source.driver_module, source.host, source.port, source.database_name) == (driver, "db", 5, "shop")
    assert (source.extra_params, address.login) == (extra, {"username": "me", "password": "p@ss"})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("postgresql://me:hunter2/x@localhost/shop", "%2F"),
        ("postgresql://me:12/hunter2@localhost/shop", "%2F"),
        ("postgresql://me:12?hunter2@localhost/shop", "%3F"),
        ("postgresql://me:12#hunter2@localhost/shop", "%23"),
        ("postgresql://me:hunter2@localhost", "names no database"),
        ("postgresql://localhost/shop?sslpassword=hunter2", "seems to hold a secret"),
        ("jdbc:sqlserver://localhost;password=hunter2", "not of the form"),
        ("postgersql://me:hunter2@localhost/shop", 'Did you mean "postgresql"'),
        ("host=localhost password=hunter2", "SOURCE is not known"),
        ("me:hunter2@localhost/shop", "SOURCE is not known"),
        ("absent.db", "no file or folder"),
        ("sqlite:///absent.db", "no file or folder"),
        (__file__, "not a SQLite or DuckDB database"),
    ],
)
def test_a_bad_source_is_refused_without_its_password(me, text, said):
    with pytest.raises(SettingsError, match=said) as caught:
        me.types("init", text)
    assert "hunter2" not in str(caught.value)
    assert me.files() == {}


def test_the_password_is_only_in_credentials_ini(me, postgres):
    done = program("init", on_postgres(postgres, THINGS), "--debug", cwd=me.folder)
    assert done.returncode == 0, done.stderr
    me.types("--mode", "full")
    assert postgres.password not in done.stdout + done.stderr
    assert [name for name, data in me.files().items() if postgres.password.encode() in data] == ["credentials.ini"]
    assert stat.S_IMODE((me.folder / "credentials.ini").stat().st_mode) == 0o600
    assert "/credentials.ini" in (me.folder / ".gitignore").read_text().split()


def test_a_wrong_password_leaves_nothing(me, postgres):
    source = on_postgres(postgres, THINGS).replace(postgres.password, "hunter2")
    line = only_error(program("init", source, cwd=me.folder), 1)
    assert "authentication failed" in line and "Check the URL" in line and "hunter2" not in line
    assert me.files() == {}


def test_a_missing_password_is_asked_for_or_found(me, postgres, monkeypatch):
    source = on_postgres(postgres, THINGS).replace(f":{postgres.password}", "")
    address = parse_address(source, me.folder, "shop")
    with pytest.raises(EkgError, match="no password supplied"):
        Initializer(address, me.folder / "ekg.env").draft(Choice())
    assert Initializer(address, me.folder / "ekg.env", lambda: postgres.password).draft(Choice()).origins == {
        "Thing": "things"
    }

    monkeypatch.setenv("SHOP_USERNAME", postgres.user)
    monkeypatch.setenv("SHOP_PASSWORD", postgres.password)
    me.loads(source, "--name", "shop")
    assert "credentials.ini" not in me.files()


@pytest.mark.parametrize("name", ["mapping.yaml", "meta.duckdb", "run.duckdb", "graph.lbug"])
def test_no_file_is_replaced(me, name):
    source = me.sqlite(THINGS)
    (me.folder / name).write_text("mine")
    before = me.files()
    with pytest.raises(SettingsError, match=f"{name} is already there"):
        me.types("init", source)
    assert "Thing" in me.draft(source)["nodes"]
    assert me.files() == before


def test_files_that_are_there_only_get_more_lines(me, postgres):
    mine = {
        "ekg.env": b"\xef\xbb\xbfEKG_ID_PREFIX=x/\r\n# end",
        ".gitignore": b"*.log",
        "credentials.ini": b"[a]\nb = c",
    }
    for name, data in mine.items():
        (me.folder / name).write_bytes(data)
    report = me.loads(on_postgres(postgres, THINGS))
    assert {Path(path).name for path in report["extended"]} == mine.keys()
    assert all(me.files()[name].startswith(data + b"\n") for name, data in mine.items())
    assert stat.S_IMODE((me.folder / "credentials.ini").stat().st_mode) == 0o600
    assert me.ids() == {"x/Thing:1"}


def test_a_late_failure_undoes_everything(me, postgres):
    (me.folder / "ekg.env").write_text("META_DB_PATH=absent/meta.duckdb\n")
    before = me.files()
    with pytest.raises(SettingsError, match="META_DB_PATH"):
        me.types("init", on_postgres(postgres, THINGS))
    assert me.files() == before


def test_the_folder_may_be_another_and_may_move(me, monkeypatch):
    source = me.folder / me.sqlite(THINGS)
    monkeypatch.chdir(me.folder.parent)
    assert "--env-file work/ekg.env --mode full" in me.types("init", source, "--env-file", "work/ekg.env")
    monkeypatch.chdir(me.folder.rename(me.folder.with_name("moved")))
    assert me.json("--mode", "full")["totals"]["written"] == 1


def test_configured_servers_are_used_and_their_mappings_kept(me, postgres, monkeypatch):
    source = on_postgres(postgres, THINGS + "; CREATE TABLE others (id int PRIMARY KEY)")
    database = source.rpartition("/")[2]
    variables = {"GSR_CLIENT_ID": "1" * 8 + "-1111" * 3 + "-" + "1" * 12, "EKG_SECRET_PROVIDERS": "ini,env"}
    variables |= {
        "GSR_INST_ID": variables["GSR_CLIENT_ID"],
        "DB_USERNAME": postgres.user,
        "DB_PASSWORD": postgres.password,
    }
    for role in ("META", "RUN"):
        variables |= {f"{role}_DB_HOST": postgres.host, f"{role}_DB_PORT": postgres.port, f"{role}_DB_NAME": database}
        variables |= {f"{role}_SECRET_REF": "db"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    me.loads(source)
    assert not {"meta.duckdb", "run.duckdb"} & me.files().keys()
    assert sql(postgres, database, "SELECT count(*) FROM run.row_hash") == [(1,)]

    (second := me.folder / "second").mkdir()
    monkeypatch.chdir(second)
    assert me.draft(source)["nodes"].keys() == {"Thing", "Other"}
    with pytest.raises(SettingsError, match="would replace, such as the node Other"):
        me.types("init", source, "--exclude", "others")
    assert sql(postgres, database, "SELECT count(*) FROM meta.entity_mapping") == [(2,)]
    assert list(second.iterdir()) == []


def test_a_dry_run_prints_the_file_which_is_applied_as_written(me):
    printed = me.types("init", me.sqlite(THINGS), "--dry-run")
    assert me.files().keys() == {"shop.db"}
    me.types("init", "sqlite:///shop.db")
    assert (me.folder / "mapping.yaml").read_text() == printed
    assert me.types("apply", "mapping.yaml") == "Nothing to change.\n"
