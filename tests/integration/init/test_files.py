"""Folders of files, which declare no keys."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from ekg.errors import SettingsError
from tests.integration.init.newcomer import notes


def write(me, **files):
    (folder := me.folder / "exports").mkdir()
    for name, text in files.items():
        (folder / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def test_keys_and_references_are_guessed_from_names_and_borne_out_by_rows(me):
    folder = write(
        me,
        Customers="\ufeffCustomer ID;Name;Zip;Since\r\n1;Ann;01067;31.12.2024\r\n2;Bo;10115;01.01.2025\r\n",
        orders="id,customer_id,ship_customer_id,product_id\n10,1,2.0,998\n11,2,,999\n",
        order_lines="order_id,product_id,quantity\n10,5,1\n11,6,3\n",
        scans="scan_no,day,page_no\n1,x,1\n1,x,2\n",
        notes="text\nsame\nsame\n",
        empty="",
    )
    parquet.write_table(pa.table({"id": [5, 6], "parent_id": [None, 5.0]}), folder / "products.parquet")
    report = me.loads("exports")
    assert me.edges() == {
        ("Order:10", "HAS_CUSTOMER", "Customer:1"),
        ("Order:11", "HAS_CUSTOMER", "Customer:2"),
        ("Order:10", "HAS_SHIP_CUSTOMER", "Customer:2"),
        ("Order:10", "ORDER_LINES", "Product:5"),
        ("Order:11", "ORDER_LINES", "Product:6"),
        ("Product:6", "HAS_PARENT", "Product:5"),
    }
    assert me.query("MATCH (c:Customer {Name: 'Ann'}) RETURN c.Zip, c.Since") == [("01067", "2024-12-31")]
    skipped = notes(report, "skipped")
    assert skipped.keys() == {"empty", "notes", "orders.product_id"}
    assert "only 0 of 2 values" in skipped["orders.product_id"]
    assert {"orders.id", "scans(scan_no, page_no)", "order_lines(order_id, product_id)", "orders.customer_id"} <= notes(
        report, "guessed"
    ).keys()


def test_a_repeated_row_is_reported(me):
    write(me, others="id\n1\n", things="id,name\n" + "".join(f"{number},x\n" for number in (*range(20), 3)))
    assert "repeated in 1 of 21 rows" in notes(me.draft("exports"), "skipped")["things"]


def test_a_file_that_needs_an_option_says_which(me):
    folder = write(me, cafes="id,name\n1,Café\n".encode("cp1252"))
    with pytest.raises(SettingsError, match=r"(?s)Nothing in .* can be mapped.*cafes.*encoding.*--option"):
        me.types("init", folder)
    me.loads(folder / "cafes.csv", "--option", "encoding=cp1252")
    assert me.query("MATCH (c) RETURN c.name") == [("Café",)]
