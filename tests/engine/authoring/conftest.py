import pytest

pytest.register_assert_rewrite("tests.engine.authoring.shop")

from tests.engine.authoring.shop import Shop  # noqa: E402


@pytest.fixture(params=["embedded", "postgres"])
def shop(request, tmp_path):
    return Shop(tmp_path, request.getfixturevalue("postgres") if request.param == "postgres" else None)


@pytest.fixture
def embedded_shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
def postgres_shop(tmp_path, postgres):
    return Shop(tmp_path, postgres)
