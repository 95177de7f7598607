"""Case 28: a file that is cut short or gone fails its mapping, until the user confirms."""

import gzip
import shutil
import sys

import pytest

from ekg.errors import MassDeleteError
from tests.unit.files.reading import file_site


def csv(numbers, end="\n"):
    return "\n".join(["id,amount", *(f"{number},12345" for number in numbers)]) + end


WHOLE = csv(range(1, 21))


@pytest.fixture
def drop(tmp_path):
    (tmp_path / "home" / "drop").mkdir(parents=True)
    return tmp_path / "home" / "drop"


def loaded(drop, files, table="t", options=None, **columns):
    for name, text in files.items():
        (drop / name).parent.mkdir(parents=True, exist_ok=True)
        (drop / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    site = file_site(drop.parent / "site", "../drop", **options or {})
    site.node("Thing", table, "id", {"amount": "Long"}, **columns)
    site.run()
    return site


def refusal(site):
    """The error of a run that must fail and change nothing."""
    before = site.graph()
    result = site.pipeline().run("incremental")
    assert (result.exit_code, site.graph()) == (1, before)
    return result.errors[0]


@pytest.mark.parametrize("mode", ["hash", "timestamp", "full"])
def test_a_file_cut_in_a_last_field_fails_until_it_is_confirmed(drop, mode):
    types = {"tables": {"t": {"types": {"id": "Long"}}}}
    site = loaded(drop, {"t.csv": csv(range(1, 1001))}, options=types, change_mode=mode, watermark_column="id")
    (drop / "t.csv").write_text(csv(range(1, 601))[:-4])
    for _ in range(2):
        error = refusal(site)
        assert "t.csv has lost its final line end and has 600 of the 1,000 rows" in error
        assert "--allow-mass-delete" in error
    site.run(allow_mass_delete=True, sweep=True)
    assert len(site.graph()[0]) == 600
    assert site.run().exit_code == 0


def test_other_cuts_fail_and_ordinary_edits_do_not(drop):
    site = loaded(drop, {"t.csv": WHOLE})
    cuts = [WHOLE[:-3], csv(range(1, 20), ""), csv(range(40, 0, -1))[:267], WHOLE[:-3] + "\0\0\0"]
    for text in cuts:
        (drop / "t.csv").write_text(text)
        assert "t.csv" in refusal(site), text
    edited = WHOLE.replace("\n2,12345", "\n2,7")
    for text in (WHOLE[:-1], WHOLE, WHOLE + "21,1", WHOLE, edited[:-1], csv(range(1, 18)), csv(range(25, 2, -1), "")):
        (drop / "t.csv").write_text(text)
        site.run()
        assert len(site.graph()[0]) == len(text.splitlines()) - 1


def test_a_file_that_never_had_a_final_line_end(drop):
    site = loaded(drop, {"t.csv": WHOLE[:-1]})
    (drop / "t.csv").write_text(csv(range(1, 15))[:-3])
    assert "t.csv ends inside a row" in refusal(site)
    for numbers in (range(2, 21), range(2, 18), range(2, 9), range(30, 0, -1), range(5, 0, -1)):
        (drop / "t.csv").write_text(csv(numbers, ""))
        site.run()
        assert site.graph()[0].keys() == set(map(str, numbers))


def test_a_file_that_was_cut_before_it_was_compressed_or_after(drop):
    site = loaded(drop, {"t.csv.gz": gzip.compress(WHOLE.encode())})
    for data in (gzip.compress(WHOLE[:-12].encode()), gzip.compress(WHOLE.encode())[:-9]):
        (drop / "t.csv.gz").write_bytes(data)
        assert "cut short" in refusal(site)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_a_file_whose_writer_has_paused_between_rows(drop):
    site = loaded(drop, {"t.csv": WHOLE})
    with (drop / "t.csv").open("w") as writer:
        print(csv(range(1, 5)), end="", file=writer, flush=True)
        assert "t.csv is still being written" in refusal(site)
    assert site.run().totals["deleted"] == 16


def test_a_file_that_is_gone_is_named_after_the_workspace_has_moved(drop, tmp_path):
    site = loaded(drop, {"t/jan.csv": csv([1]), "t/feb.csv": csv([2]), "t/mar.csv": csv([3])})
    home = drop.parent.rename(tmp_path / "moved")
    site.folder = home / "site"
    site.fields = {k: type(v)(str(v).replace(str(drop.parent), str(home))) for k, v in site.fields.items()}
    (home / "drop/t/apr.csv").write_text(csv([4]))
    assert site.run().totals["written"] == 1
    (home / "drop/t/feb.csv").unlink()
    assert "t/feb.csv was read last time and is gone" in refusal(site)
    assert site.run(allow_mass_delete=True).totals["deleted"] == 1
    assert site.run().exit_code == 0


def test_an_unmounted_folder_or_a_broken_link(drop, tmp_path):
    (tmp_path / "disk").mkdir()
    (drop / "t").mkdir()
    (drop / "t/archive").symlink_to(tmp_path / "disk")
    site = loaded(drop, {"t/archive/mail=ann@x/old.csv": csv([2]), "t/new.csv": "id,amount,mail\n1,1,x\n"})
    shutil.rmtree(tmp_path / "disk")
    assert "archive: No such file" in refusal(site)
    (tmp_path / "disk").mkdir()
    error = refusal(site)
    assert "old.csv was read last time" in error and "ann@x" not in error


@pytest.mark.parametrize(
    "reading",
    [
        {"table": {"override_query": "SELECT t.* FROM t JOIN allowed USING (id)"}},
        {"row_filter": "id IN (SELECT id FROM allowed)"},
    ],
    ids=["query", "filter"],
)
def test_a_cut_file_that_only_sql_names(drop, reading):
    site = loaded(drop, {"t.csv": WHOLE, "allowed.csv": WHOLE}, **reading)
    (drop / "allowed.csv").write_text(WHOLE[:-12])
    assert "allowed.csv has lost its final line end" in refusal(site)


def test_a_file_is_not_gone_when_the_source_moves_on_and_still_names_it(drop):
    site = loaded(drop, {"t/1.csv": csv([1])})
    (drop.parent / "next" / "t").mkdir(parents=True)
    (drop.parent / "next/t/2.csv").write_text(csv([2]))
    options = '{"tables": {"t": {"files": "../*/t/*.csv"}}}'
    site.store("meta", "UPDATE meta.data_source SET database_name = '../next', extra_params = %s", options)
    assert site.run().totals["written"] == 1
    (drop / "t/1.csv").unlink()
    assert "../drop/t/1.csv was read last time" in refusal(site)


def test_a_stop_names_all_that_its_flag_would_confirm(drop):
    site = loaded(drop, {"t.csv": WHOLE, "u.csv": csv(range(200)), "v.csv": csv(range(200))})
    for name in "uv":
        site.node(name.upper(), name, f"'{name}' + id")
    site.run()
    for name, text in {"t.csv": WHOLE[:-12], "u.csv": csv([1]), "v.csv": csv([1])}.items():
        (drop / name).write_text(text)
    with pytest.raises(MassDeleteError, match=r"(?s)mapping U: .*also confirm.*mapping V: .*Thing: t\.csv has lost"):
        site.run()
    assert site.run(only=["U"], allow_mass_delete=True).totals["deleted"] == 199


def test_a_cut_file_deletes_nothing_after_the_run_database_is_lost(drop):
    site = loaded(drop, {"t.csv": WHOLE})
    (drop / "t.csv").write_text(WHOLE[:-12])
    site.fields["run_db_path"].unlink()
    with pytest.raises(MassDeleteError, match=r"t\.csv has no final line end"):
        site.run()
