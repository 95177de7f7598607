import pytest

from tests.kit import Site


def with_customers(site):
    site.sql("CREATE TABLE customers (id INTEGER, age TEXT, friend INTEGER)")
    site.sql("INSERT INTO customers VALUES (1, '30', 2), (2, '40', 1)")
    site.customers = site.node("Customer", "customers", "'Cust_' + str(id)", {"age": "Int"})
    return site


@pytest.fixture
def shop(tmp_path):
    """Two customers and their mapping, on embedded parts, not yet loaded."""
    return with_customers(Site(tmp_path))


@pytest.fixture
def postgres_shop(tmp_path, postgres):
    """The same, with the source and both stores on PostgreSQL."""
    return with_customers(Site(tmp_path, postgres))
