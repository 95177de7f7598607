"""An installation whose source is a server with a log that can be read."""

from ekg.commands.capture import manage_capture
from tests.customers import held
from tests.kit import Site

LOGICAL = {"wal_level": "logical", "wal_writer_delay": "20ms", "max_prepared_transactions": 2}


class Logged(Site):
    def __init__(self, folder, server, **settings):
        super().__init__(folder, **settings)
        self.server, self.source_database = server, server.create_database()
        if not self.postgres:
            with (folder / "credentials.ini").open("a") as secrets:
                secrets.write(f"[db]\nusername = {server.user}\npassword = {server.password}\n")
        self.store(
            "meta",
            "UPDATE meta.data_source SET driver_module = 'psycopg2', secret_ref = 'db', "
            "host = %s, port = %s, database_name = %s",
            *(server.host, server.port, self.source_database),
        )

    def sql(self, statement, *params):
        if not hasattr(self, "server"):
            return super().sql(statement)
        connection = self.server.connect(self.source_database)
        try:
            with connection.cursor() as cursor:
                cursor.execute(statement, params or None)
                return cursor.fetchall() if cursor.description else []
        finally:
            connection.close()

    def with_customers(self):
        self.sql(
            "CREATE TABLE customer (id INTEGER PRIMARY KEY, email TEXT); INSERT INTO customer VALUES (1, 'a'), (2, 'b')"
        )
        self.customers = self.logged_node("Customer", "customer")
        self.enable()
        self.run()
        return self

    def logged_node(self, label, table, id_expr=None, properties=None, **columns):
        id_expr = id_expr or f"'{label[0]}' + str(id)"
        return self.node(label, table, id_expr, properties or {"email": "String"}, change_mode="log", **columns)

    def capture(self, action, **options):
        (source,) = manage_capture(self.settings(), action, **options)
        return source

    def enable(self):
        source = self.capture("enable")
        assert not source.error
        return source

    def emails(self, label="Customer"):
        return {node_id: props.get("email") for node_id, props in held(self, label).items()}

    def reads(self, **options):
        """How many rows a run reads. The graph must then be right."""
        read = self.run(**options).totals["read"]
        assert not self.verify().has_drift
        return read
