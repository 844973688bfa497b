import pytest

from tests.answers.acceptance.new_site import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path).running() as site:
        yield site
