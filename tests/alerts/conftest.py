import pytest


@pytest.fixture
def subscribed(api, mail):
    api.send("subscriptions/", {"email": "sheriff@example.com"})
    return api
