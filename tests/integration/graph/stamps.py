"""What the targets of this repository promise of stamps, beyond the conformance suite."""

from graph.records import STAMP_LABEL

WRITER = "ekg-sync:11111111-1111-1111-1111-111111111111:22222222-2222-2222-2222-222222222222"


class HiddenStamps:
    """For a test class with a `target` on a blank graph."""

    def test_a_stamp_is_under_no_label_in_use(self, target):
        assert target.read_stamps() == {}
        target.write_stamp(WRITER, "{}")
        assert target.read_stamps() == {WRITER: "{}"}
        assert STAMP_LABEL not in target.labels(edges=False)
