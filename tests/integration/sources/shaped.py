"""A reader whose batches come shaped, so that a test sees the elements that a run would stage."""

from contextlib import closing

from ekg.sync.reader import Reader


class ShapedReader(Reader):
    @classmethod
    def of(cls, sources, mapping, scope, prefix=""):
        return cls(mapping, sources.relation(mapping, scope), prefix)

    def everything(self, seen=None):
        yield from self._shaped(self.read(self.partitions(), seen))

    def since(self, *arguments):
        return self._shaped(super().since(*arguments))

    def rows_of(self, ids, idless=False):
        return self._shaped(super().rows_of(ids, idless))

    def _shaped(self, batches):
        with closing(batches):
            yield from map(self.shaper.shape, batches)
