import json

import pytest

from ekg.sources.grist import api
from tests.integration.grist.documents import link, model, save, table
from tests.kit import Site
from tests.servers.grist import GristStandIn


class VedanaSite(Site):
    """An installation whose meta database has no row of its tenant. Its documents are files until told otherwise."""

    def __init__(self, folder, **settings):
        super().__init__(folder, **{"ekg_embedder": "none"} | settings)
        self.store("meta", "DELETE FROM meta.control_sdts")

    def put(self, **documents):
        """Each of data_model, data and test_set is a path, or tables."""
        for name, given in documents.items():
            path = save(self.folder / f"{name}.grist", given) if isinstance(given, dict) else given
            self.fields[f"grist_{name}_file"] = path
        return self

    def use_server(self, grist, **doc_ids):
        for name, doc_id in doc_ids.items():
            self.fields.pop(f"grist_{name}_file", None)
            self.fields[f"grist_{name}_doc_id"] = doc_id
        self.fields |= {"grist_server_url": grist.url, "grist_api_key": grist.key}
        return self

    def elements(self):
        """({id: (label, attributes)}, {(from id, label, to id): attributes}). Each node's `id` is checked."""
        nodes, edges = self.graph()
        assert all(props.pop("id") == node_id for node_id, (_, props) in nodes.items())
        by_ends = {(start, label, end): props for label, start, end, props in edges.values()}
        assert len(by_ends) == len(edges)
        return nodes, by_ends


def notices(result):
    return {(notice["kind"], notice["table"], *notice["rows"]) for notice in result.vedana["notices"]}


def recorded(samples, name):
    return json.loads((samples / "rest" / f"{name}.json").read_text())


def shop_model():
    anchors = {"person": ["name"], "toy": ["name"]}
    return model(anchors, [link("person", "OWNS", "toy")], {"OWNS": ["since"]})


def shop_data():
    return {
        "Anchor_person": table("person_id, name", ["ann", "Ann"], ["bo", "Bo"]),
        "Anchor_toy": table("toy_id, name", ["kite", "Kite"]),
        "Link_OWNS": table("from_node_id, to_node_id, edge_label, since Int", ["ann", "kite", "OWNS", 2020]),
    }


SHOP = (
    {"ann": ("person", {"name": "Ann"}), "bo": ("person", {"name": "Bo"}), "kite": ("toy", {"name": "Kite"})},
    {("ann", "OWNS", "kite"): {"since": 2020}},
)


@pytest.fixture
def samples(shared_data):
    return shared_data / "grist"


@pytest.fixture
def grist(monkeypatch):
    monkeypatch.setattr(api, "BACKOFF", 0)
    with GristStandIn() as server:
        yield server


@pytest.fixture
def vedana(tmp_path):
    return VedanaSite(tmp_path)


@pytest.fixture
def shop(vedana):
    return vedana.put(data_model=shop_model(), data=shop_data())
