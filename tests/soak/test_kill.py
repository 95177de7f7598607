"""The short form of the kill script."""

from tests.soak.kill import CUT, IN_DOUBT, KILL, RESTART, run_ordeal


def test_the_next_run_mends_what_a_kill_a_cut_or_a_restart_left(tmp_path, postgres, neo4j):
    tally = run_ordeal(tmp_path, postgres, neo4j, kills=6, cuts=2, restarts=1, seed=1)

    for fault, times in (KILL, 6), (CUT, 2), (RESTART, 1):
        assert sum(count for (what, _), count in tally.items() if what == fault) == times
    assert any(place == IN_DOUBT for _, place in tally), tally
