import pytest

from tests.docs.manual import PAGES


@pytest.fixture(params=PAGES.values(), ids=lambda each: each.name)
def doc(request):
    return request.param
