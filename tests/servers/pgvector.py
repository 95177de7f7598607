"""A PostgreSQL server that has the pgvector extension."""

from .postgres import PostgresServer, conda_binaries


class PgvectorServer(PostgresServer):
    """The extension is there to be created. No database has it yet."""

    def __init__(self, **options):
        super().__init__(binaries=conda_binaries("postgresql", "pgvector"), **options)

    def uri(self, dbname):
        """A value for DB_CONN_URI."""
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{dbname}"
