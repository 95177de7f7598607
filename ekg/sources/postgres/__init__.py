"""PostgreSQL: its own two drivers, and what it needs through any driver, ODBC and JDBC included."""
