"""The binary log of MySQL and MariaDB, for `change_mode: log`."""
