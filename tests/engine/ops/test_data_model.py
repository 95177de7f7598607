"""Mappings that come from a Grist data model are checked and reported as stored ones are."""

from ekg.commands.check import check_setup
from ekg.commands.report import write_report
from ekg.commands.status import read_status
from tests.integration.grist.conftest import VedanaSite, shop_data, shop_model


def test_check_status_and_report(tmp_path, graphviz):
    site = VedanaSite(tmp_path).put(data_model=shop_model(), data=shop_data())
    findings = check_setup(site.settings())
    assert (findings.problems, findings.checked[-1]) == ([], "3 mappings")
    site.run()
    assert read_status(site.settings()).totals["elements"] == 4
    report = write_report(site.settings(), tmp_path / "report.html")
    assert (report.labels, report.nodes, report.edges) == (2, 3, 1)
    site.put(data={name: table for name, table in shop_data().items() if name != "Link_OWNS"})
    assert "reads no row" in check_setup(site.settings(run_db_path="new.duckdb")).problems[0].message
    assert not (tmp_path / "new.duckdb").exists()
    (tmp_path / "data_model.grist").unlink()
    assert [problem.subject for problem in check_setup(site.settings()).errors] == ["Grist data model"]
