"""Creating and upgrading the schemas, and who may."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ekg.errors import EkgError
from ekg.root import root_file
from ekg.store import migrations
from ekg.store.connect import migrate_database
from tests.engine.authoring.shop import apply, dump, writes

ROLES = ("meta", "run")
NEWEST = {role: migrations.newest_version(role) for role in ROLES}


@pytest.fixture
def steps(tmp_path, monkeypatch):
    """The folder of a later release's migrations."""
    shutil.copytree(migrations.STEPS, tmp_path / "steps")
    monkeypatch.setattr(migrations, "STEPS", tmp_path / "steps")
    return migrations.STEPS


def versions(site, role, **options):
    done = migrate_database(role, site.settings(), **options)
    return done.found, done.version


def add_login(site, ref, grants=""):
    user = f"{ref}_{site.database}"
    site.store("meta", f"CREATE USER {user} PASSWORD 'change-me'; {grants.format(user)}")
    with (site.folder / "credentials.ini").open("a") as file:
        file.write(f"[{ref}]\nusername = {user}\npassword = change-me\n")
    return ref


def test_schemas_are_created_under_the_names_that_are_set(shop):
    shop.fields |= {"meta_db_schema": "Graph_Meta", "run_db_schema": "graph_run"}
    with pytest.raises(EkgError, match=r'no tables of ekg-etl in the schema "Graph_Meta"\. Run `ekg-etl migrate`'):
        dump(shop)
    for role in ROLES:
        new = NEWEST[role]
        found = [versions(shop, role, dry_run=dry) for dry in (True, False, False)]
        assert found == [(None, new), (None, new), (new, new)]
    apply(shop, shop.text)
    assert writes(shop) == 6


def test_an_upgrade_takes_every_step_or_none_and_keeps_the_rows(shop, steps):
    apply(shop, shop.text)
    shop.run()
    old, new = NEWEST["run"], NEWEST["run"] + 2
    (steps / f"run_{old + 1}.sql").write_text("ALTER TABLE run.reject ADD COLUMN note TEXT;")
    (steps / f"run_{new}.sql").write_text("UPDATE run.reject SET absent = 1;")
    with pytest.raises(EkgError, match="absent"):
        versions(shop, "run")
    with pytest.raises(EkgError, match=rf"schema version {old}, and this ekg-etl needs {new}\. Run `ekg-etl migrate`"):
        shop.run()

    (steps / f"run_{new}.sql").write_text("CREATE TABLE run.later AS SELECT note FROM run.reject;")
    assert [versions(shop, "run", dry_run=dry) for dry in (True, False, False)] == [(old, new), (old, new), (new, new)]
    assert (shop.store("run", "SELECT * FROM run.later"), writes(shop)) == ([], 0)


@pytest.mark.parametrize("role", ROLES)
def test_a_newer_schema_is_refused(shop, role):
    shop.store(role, f"INSERT INTO {role}.schema_version VALUES (99)")
    for attempt in (shop.run, lambda: versions(shop, role)):
        with pytest.raises(EkgError, match=rf"The {role} database has schema version 99, .* Upgrade ekg-etl\."):
            attempt()


def test_a_schema_file_does_not_stamp_an_older_schema(postgres_shop):
    for role in ROLES:
        postgres_shop.store(role, f"UPDATE {role}.schema_version SET version = 0")
        postgres_shop.store(role, root_file(f"{role}_schema.sql").read_text())
        assert postgres_shop.store(role, f"SELECT * FROM {role}.schema_version") == [(0,)]


@pytest.mark.parametrize("table", ["data_source (name TEXT)", "schema_version AS SELECT 1 AS version"])
def test_another_programs_tables_are_not_taken_over(postgres_shop, table):
    postgres_shop.store("meta", f"CREATE TABLE public.{table}")
    postgres_shop.fields["meta_db_schema"] = "public"
    with pytest.raises(EkgError, match="Set META_DB_SCHEMA to a schema of its own"):
        versions(postgres_shop, "meta")


def test_migrations_at_the_same_time_take_turns(postgres_shop):
    postgres_shop.fields["run_db_schema"] = "fresh"
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: versions(postgres_shop, "run")[0], range(3)))
    assert sorted(found, key=str) == [NEWEST["run"], NEWEST["run"], None]


def test_an_empty_schema_of_ones_own_is_enough(postgres_shop):
    owner = add_login(postgres_shop, "owner", "CREATE SCHEMA given AUTHORIZATION {}")
    postgres_shop.fields |= {"run_db_schema": "given", "run_admin_secret_ref": owner}
    assert versions(postgres_shop, "run") == (None, NEWEST["run"])
    postgres_shop.fields["run_db_schema"] = "other"
    with pytest.raises(EkgError, match=r"permission denied.* RUN_ADMIN_SECRET_REF"):
        versions(postgres_shop, "run")


def test_only_apply_needs_the_writing_role(postgres_shop):
    shop = postgres_shop
    grants = "GRANT USAGE ON SCHEMA meta TO {0}; GRANT %s ON ALL TABLES IN SCHEMA meta TO {0}"
    shop.fields["meta_secret_ref"] = add_login(shop, "reader", grants % "SELECT")
    assert apply(shop, shop.text, dry_run=True)
    with pytest.raises(EkgError, match=r"permission denied.* log in with META_ADMIN_SECRET_REF"):
        apply(shop, shop.text)

    shop.fields["meta_admin_secret_ref"] = add_login(shop, "author", grants % "SELECT, INSERT, UPDATE, DELETE")
    assert len(apply(shop, shop.text)) == 4
    shop.store("meta", f"ALTER USER author_{shop.database} NOLOGIN")
    assert (writes(shop), apply(shop, dump(shop), dry_run=True)) == (6, [])
    with pytest.raises(EkgError, match=r"Cannot connect to the meta database.* the secret in META_ADMIN_SECRET_REF"):
        apply(shop, shop.text)
