"""MySQL and MariaDB: their own four drivers, and what they need through any driver, ODBC and JDBC included."""
