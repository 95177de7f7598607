"""SQL Server: the pymssql driver, and what the server needs through any driver, ODBC and JDBC included."""
