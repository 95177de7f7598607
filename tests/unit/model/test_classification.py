import pytest

from ekg.model.classification import Classes, Classification
from ekg.model.mapping import Attribute, DataSource, Mapping, SourceTable

SHOP = DataSource("shop", "psycopg2", database_name="shop")
CUSTOMERS = SourceTable(SHOP, "crm", "customers")
PII = Classes(frozenset({"PII"}))


def query(sql):
    return SourceTable(SHOP, override_query=sql)


def classes(table, column, classified=(CUSTOMERS, "email")):
    marked = Mapping(
        "1", "C", classified[0], "C", "id", attributes=(Attribute(classified[1], "p", privacy_class="PII"),)
    )
    return Classification([marked]).of_attribute(table, Attribute(column, "x"))


@pytest.mark.parametrize(
    ("table", "column"),
    [
        *((CUSTOMERS, sql) for sql in ('"EMAIL"', "[email]", "`email`", "ARRAY[email]", "customers.email || x")),
        *((CUSTOMERS, sql) for sql in ("to_json(customers)", "customers::text", "row(customers.*)", "#2")),
        (SourceTable(SHOP, None, "Customers.csv"), "email"),
        (SourceTable(DataSource("replica", "pg8000", database_name="shop"), None, "customers"), "email"),
        (SourceTable(SHOP, "sales", "orders"), "(SELECT email FROM crm.customers c WHERE c.id = buyer)"),
        (SourceTable(SHOP, "sales", "orders"), "(SELECT to_json(c) FROM crm.customers c WHERE c.id = buyer)"),
        (query("SELECT * FROM crm.customers"), "email"),
        (query("SELECT lower(email) FROM customers"), "lower"),
        (query("SELECT email x FROM customers"), "x"),
        (query("SELECT s.id, c.* FROM shops s JOIN crm.customers AS c ON c.shop = s.id"), "email"),
        (query("SELECT s.email || customers.email AS x FROM shops s, crm.customers"), "x"),
        (query("SELECT email FROM shops s JOIN customers c USING (email)"), "email"),
        (query("SELECT (c.home).email AS x, c.email.first AS y FROM shops s, customers c"), "y"),
        (query("SELECT x = email FROM customers"), "x"),
        (query('SELECT c.email AS "The x" FROM orders o, "customers" c'), 'upper("The x")'),
        (query("SELECT to_json(c) AS x FROM customers AS c"), "x"),
        (query("SELECT c AS x FROM customers c"), "x"),
        (query("SELECT email AS a, upper(a) AS x FROM customers"), "x"),
        (query("SELECT * REPLACE (email AS x) FROM customers"), "x"),
        (query("SELECT x FROM customers c(id, x)"), "x"),
        (query("SELECT x FROM customers, unnest(ARRAY[email]) x"), "x"),
        (query("SELECT x FROM a UNION SELECT email FROM customers"), "x"),
        (query("SELECT x FROM (SELECT email AS x FROM customers) t"), "x"),
        (query("SELECT email, email AS b FROM customers"), "email_1"),
        (query("SELECT * FROM orders JOIN customers ON true"), "email_1"),
    ],
)
def test_these_may_be_made_from_the_email(table, column):
    assert classes(table, column) == PII


@pytest.mark.parametrize(
    ("table", "column"),
    [
        *((CUSTOMERS, sql) for sql in ("email_topic", "upper(customers.city)", "price * 2", "customers")),
        (SourceTable(SHOP, "other", "customers"), "email"),
        (SourceTable(SHOP, "crm", "shops"), "email"),
        (SourceTable(DataSource("erp", "psycopg2"), "crm", "customers"), "email"),
        (query("SELECT * FROM customers"), "city"),
        (query("SELECT s.email FROM shops s JOIN customers c ON c.shop = s.id"), "email"),
        (query("SELECT s.*, c.email AS x FROM shops s JOIN customers c ON c.shop = s.id"), "email"),
        (query("SELECT city AS email FROM customers"), "email"),
        (query("SELECT email, city AS email_2 FROM customers"), "email_2"),
        (query("SELECT c.email, o.note AS x FROM orders o JOIN customers c ON (c.id = o.buyer) WHERE f(email)"), "x"),
        (query("WITH s AS (SELECT * FROM shops) SELECT * FROM s"), "email"),
    ],
)
def test_these_are_not(table, column):
    assert not classes(table, column)


def test_a_class_on_a_query_or_an_expression_reaches_the_columns_behind_it():
    assert classes(CUSTOMERS, "email", (query("SELECT lower(c.email) AS x FROM crm.customers c"), "x")) == PII
    assert classes(CUSTOMERS, "email", (query("SELECT * FROM (SELECT email AS x FROM customers) t"), "x")) == PII
    assert classes(CUSTOMERS, "Full_name", (CUSTOMERS, "Full name")) == PII
    assert classes(CUSTOMERS, "last", (CUSTOMERS, "upper(first || last)")) == PII
    assert not classes(CUSTOMERS, "upper(city)", (CUSTOMERS, "upper(first || last)"))
    joined = query("SELECT s.email AS x, c.city FROM shops s JOIN customers c ON c.shop = s.id"), "x"
    assert classes(SourceTable(SHOP, None, "shops"), "email", joined) == PII
    assert not classes(CUSTOMERS, "email", joined)
    assert not classes(query("SELECT city AS x FROM customers"), "x", joined)
    opaque = query("SELECT * FROM people()")
    assert classes(opaque, "title", (opaque, "email")) == PII
