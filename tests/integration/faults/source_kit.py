"""What the tests of sources' faults share."""

from dataclasses import replace

from ekg.errors import SourceUnavailable
from tests.integration.sources.conftest import seen
from tests.integration.sources.kinds import Postgres
from tests.kit import Site


def plain_login(source):
    """From now on the source is read by a login that has only SELECT."""
    name = source.database
    if isinstance(source, Postgres):
        source.run(
            f"""DO $$ BEGIN CREATE ROLE {name} LOGIN PASSWORD 'plain-password';
            EXCEPTION WHEN duplicate_object THEN END $$; ALTER ROLE {name} RESET ALL;
            GRANT USAGE ON SCHEMA public TO PUBLIC;
            ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO PUBLIC"""
        )
    else:
        source.run(f"CREATE USER {name} IDENTIFIED BY 'plain-password'; GRANT SELECT ON {name}.* TO {name}")
    source.data_source = replace(source.data_source, secret_ref="plain")


def ids_read(source, **settings):
    """As a run reads them: once more in a new snapshot, if the source says so."""
    try:
        return seen(source.reader(**settings).everything())
    except SourceUnavailable:
        return seen(source.reader(**settings).everything())


def site_of(source, **settings):
    """An embedded installation, and a function that gives the columns of a source_table in this source."""
    site, own = Site(source.home / "site", **settings), source.data_source
    (site.folder / "credentials.ini").write_bytes((source.home / "logins.ini").read_bytes())
    columns = {name: getattr(own, name) for name in ("driver_module", "database_name", "secret_ref", "extra_params")}
    source_id = site.insert("data_source", "source_id", source_name="server", **columns)
    return site, lambda name, **more: {"source_id": source_id, "table_name": name, **more}
