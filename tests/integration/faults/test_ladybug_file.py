"""The graph file under the machine's faults: cases 43, 44 and 48 on LadybugDB."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import ladybug
import pytest

from graph import GraphTargetConfig, create_graph_target
from graph.errors import GraphError
from graph.records import Batch, Kind
from tests import ROOT
from tests.kit import Site
from tests.program import COMMAND, document, ekg, environment

ITEM = Kind("Item")

OPEN = """
import os, resource, sys
from graph import GraphTargetConfig, create_graph_target
from graph.errors import GraphError
from graph.records import Batch, Kind

path = sys.argv[1]
def open_graph(**config):
    return create_graph_target("ladybug", GraphTargetConfig(endpoint=path, **config))
"""
# Each renames every item, and dies with that change in the write-ahead log alone.
KILLED = {
    "ours": """
target = open_graph()
ids = [item for batch in target.scan("Item", False) for item in batch.ids]
target.write_batch(Batch(Kind("Item"), ids, columns={"name": ["logged"] * len(ids)}))
os._exit(0)
""",
    "theirs": """
import ladybug
connection = ladybug.Connection(ladybug.Database(path, max_db_size=1 << 30))
connection.execute("MATCH (i:Item) SET i.name = 'logged'")
os._exit(0)
""",
}


def open_graph(path, read_only=False, **options):
    config = GraphTargetConfig(endpoint=str(path), read_only=read_only, options=options)
    return closing(create_graph_target("ladybug", config))


def script(text, path):
    return [sys.executable, "-c", OPEN + text, str(path)]


def run_script(text, path):
    done = subprocess.run(script(text, path), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def names(site):
    answer = document(ekg(site, "query", "--json", "MATCH (i:Item) RETURN i.name ORDER BY i.name"))
    return [name for (name,) in answer["rows"]]


def graph_files(path):
    return {file.name: file.read_bytes() for file in path.parent.glob(f"{path.name}*")}


def in_own_mounts(site, setup, *arguments, **variables):
    """Run the program after a shell command that mounts something, which no other process sees."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("This machine does not let a process have mounts of its own.")
    command = [*unshare, "sh", "-c", f'{setup} && exec "$@"', "sh", *COMMAND, *map(str, arguments)]
    env = environment(site.environment() | variables)
    return subprocess.run(command, cwd=site.folder, env=env, capture_output=True, text=True)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "graph").mkdir()
    return tmp_path / "graph" / "graph.lbug"


@pytest.fixture
def site(tmp_path, path):
    site = Site(tmp_path / "site", ekg_target_endpoint=str(path))
    site.sql("CREATE TABLE items (id INTEGER, name TEXT); INSERT INTO items VALUES (1, 'a'), (2, 'b')")
    site.items = site.node("Item", "items", "f'Item:{id}'", {"name": "String"})
    return site


@pytest.mark.parametrize("name", ["rowid", "RowID"])
def test_a_property_named_rowid_keeps_its_values(site, name):
    """Case 44."""
    properties = {name: {"source_column": "name", "data_type": "String"}}
    site.attribute(site.items, name, **properties[name])
    site.edge("SELF", "items", "f'Self:{id}'", "f'Item:{id}'", "f'Item:{id}'", properties, ends=("Item", "Item"))
    for value in "b", "changed":
        site.sql("UPDATE items SET name = %s WHERE id = 2", value)
        site.run()
        nodes, edges = site.graph()
        assert nodes["Item:2"][-1][name] == edges["Self:2"][-1][name] == value


def test_a_graph_that_has_a_column_named_rowid_is_read_and_updated(path):
    """Case 44."""
    with ladybug.Database(path, max_db_size=1 << 30) as database, ladybug.Connection(database) as connection:
        connection.execute("CREATE NODE TABLE Item (_ekg_id STRING PRIMARY KEY, ROWID STRING)")
        connection.execute("COPY Item FROM (UNWIND ['a', 'b'] AS id RETURN id, 'old ' + id)")
    both = Batch(ITEM, ["a", "b"])
    with open_graph(path, read_only=True) as target:
        assert [record.props for record in target.fetch(both)] == [{"ROWID": "old a"}, {"ROWID": "old b"}]
    with open_graph(path) as target:
        target.upsert_node("b", "Item", {"ROWID": "new"})
    with open_graph(path) as target:
        assert [record.props for record in target.fetch(both)] == [{"ROWID": "old a"}, {"ROWID": "new"}]


@pytest.mark.parametrize(
    ("writer", "fate"), [("ours", "restored"), ("theirs", "restored"), ("ours", "deleted"), ("theirs", "emptied")]
)
@pytest.mark.soak
def test_a_log_of_a_graph_that_is_gone_is_set_aside(site, path, writer, fate):
    """Case 44."""
    site.run()
    backup = path.read_bytes()
    site.sql("INSERT INTO items VALUES (3, 'c')")
    site.attribute(site.items, "id", data_type="Long")
    site.tag("stock", site.items)
    site.run()
    run_script(KILLED[writer].replace("'logged'", "'logged', i.id = 0"), path)
    log = graph_files(path)["graph.lbug.wal"]
    path.write_bytes(backup if fate == "restored" else b"")
    if fate == "deleted":
        path.unlink()
    if fate == "restored":
        assert names(site) == ["a", "b"]

    done = ekg(site, "--mode", "incremental")

    assert done.returncode == 0, done.stderr
    assert names(site) == ["a", "b", "c"]
    assert site.verify().exit_code == 0
    assert log in graph_files(path).values()


@pytest.mark.parametrize("writer", KILLED)
@pytest.mark.soak
def test_a_log_that_belongs_is_replayed_even_in_a_copy_of_the_folder(site, path, tmp_path, writer):
    """Case 44."""
    site.run()
    run_script(KILLED[writer], path)
    for leftover in "shadow", "tmp", "checkpoint.intent.lock", "checkpoint.apply.lock":
        path.with_name(f"graph.lbug.{leftover}").write_bytes(b"")
    copy = shutil.copytree(path.parent, tmp_path / "copy", copy_function=shutil.copyfile) / path.name
    before = graph_files(copy)
    for read_only in True, False, True:
        with open_graph(copy, read_only) as target:
            assert target.query("MATCH (i:Item) RETURN i.name")[1] == [("logged",)] * 2
        assert graph_files(copy) == before if read_only else list(graph_files(copy)) == ["graph.lbug"]
        before = graph_files(copy)


@contextmanager
def held_open(path, read_only):
    text = f"target = open_graph(read_only={read_only})\nprint(flush=True)\nsys.stdin.read()"
    with subprocess.Popen(script(text, path), cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield holder


def test_a_run_and_a_query_never_share_the_file(site, path):
    """Case 44."""
    site.run()
    site.sql("UPDATE items SET name = 'c' WHERE id = 2")
    with held_open(path, read_only=True):
        done = ekg(site, "--mode", "incremental", EKG_TARGET_RETRY_SECONDS=0)
        assert (done.returncode, "open in another process" in done.stderr) == (75, True)
        assert names(site) == ["a", "b"]
    with held_open(path, read_only=False):
        assert ekg(site, "query", "RETURN 1", EKG_TARGET_RETRY_SECONDS=0).returncode == 75
    site.run()
    assert names(site) == ["a", "c"]


def test_a_run_waits_for_a_query_to_end(site, path, monkeypatch):
    """Case 44."""
    site.run()
    with held_open(path, read_only=True) as holder:
        monkeypatch.setattr("time.sleep", lambda _: (holder.stdin.close(), holder.wait()))
        with open_graph(path, retry_seconds=600):
            assert holder.returncode == 0


@pytest.mark.parametrize("first_id", [0, 2000], ids=["update", "insert"])
def test_a_write_that_finds_no_room_names_the_disk_and_can_be_repeated(path, first_id):
    """Case 44."""
    text = f"""
def items(first, size):
    ids = [str(number) for number in range(first, first + 2000)]
    return Batch(Kind("Item"), ids, columns={{"name": [os.urandom(size).hex() for _ in ids]}})
target = open_graph()
target.write_batch(items(0, 1))
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(path) + 10_000, -1))
try:
    target.write_batch(items({first_id}, 1000))
except GraphError as error:
    print(error)
target.close()
"""
    assert f"The disk that holds the graph {path} has no room" in run_script(text, path)
    with open_graph(path) as target:
        assert target.query("MATCH (i:Item) RETURN count(*), max(size(i.name))")[1] == [(2000, 2)]
        target.upsert_node("0", "Item", {"name": "again"})


def test_a_run_onto_a_full_disk_ends_with_a_message_that_names_it(site, path):
    """Case 44."""
    site.sql("UPDATE items SET name = hex(randomblob(500000))")
    setup = f"mount -t tmpfs -o size=512k tmpfs {path.parent}"
    done = in_own_mounts(site, setup, "--mode", "incremental")
    assert done.returncode == 1
    assert f"The disk that holds the graph {path} has no room" in done.stderr


def test_a_read_only_mount_can_be_verified(site, path):
    """Case 44."""
    site.run()
    run_script(KILLED["ours"], path)
    done = in_own_mounts(site, f"mount --bind -r {path.parent} {path.parent}", "verify", "--json")
    assert document(done, site.verify().exit_code) == document(ekg(site, "verify", "--json"), done.returncode)
    assert done.returncode != 0


def test_a_run_works_under_a_limit_on_address_space(site):
    """Case 44."""
    command = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh", *COMMAND, "--mode", "full"]
    done = subprocess.run(command, cwd=site.folder, env=environment(site.environment()), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert names(site) == ["a", "b"]


def test_the_graph_and_its_log_are_for_their_owner_alone(path):
    """Case 48."""
    text = """
os.umask(0)
target = open_graph()
target.upsert_node("a", "Item", {})
target.upsert_node("a", "Item", {"name": "private"})
print(os.umask(0), flush=True)
os._exit(0)
"""
    assert run_script(text, path) == "0\n"
    modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()}
    assert modes == {"graph.lbug": 0o600, "graph.lbug.wal": 0o600}
    path.chmod(0o640)
    with open_graph(path) as target:
        target.upsert_node("b", "Item", {})
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.soak
def test_long_text_needs_no_more_memory_as_the_table_grows(path):
    """Case 43, scaled down: the text is as large as the buffer pool, and is fetched as one batch."""
    filler = os.urandom(500_000).hex()
    ids = [f"Item:{number}" for number in range(256)]
    with open_graph(path, memory_mb=256) as target:
        for start in range(0, len(ids), 16):
            some = ids[start : start + 16]
            target.write_batch(Batch(ITEM, some, columns={"text": [item + filler for item in some]}))
        target.write_batch(Batch(ITEM, ids[:1], columns={"text": ["short"]}))
        target.write_batch(Batch(Kind("NEXT", "Item", "Item"), ["e"], ids[:1], ids[-1:]))
    with open_graph(path, read_only=True, memory_mb=256) as target:
        (batch,) = target.scan("Item", False)
        right = [record.id for record in target.fetch(batch) if record.props["text"] == record.id + filler]
        assert sorted(right) == sorted(ids[1:])
        assert target.query("MATCH (n) RETURN count(n)")[1] == [(256,)]
        assert target.query("MATCH (:Item)-[:NEXT]->(b) RETURN b._ekg_id")[1] == [(ids[-1],)]


def test_running_out_of_memory_names_the_variable_that_helps(path):
    """Case 43."""
    with open_graph(path, memory_mb=128) as target:
        with pytest.raises(GraphError, match="EKG_TARGET_MEMORY_MB") as caught:
            target.upsert_node("a", "Item", {"text": "x" * 100_000_000})
        assert "EKG_BATCH_SIZE" not in str(caught.value)
        target.upsert_node("a", "Item", {"text": "short"})
