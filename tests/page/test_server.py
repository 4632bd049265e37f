"""What the page's server answers to."""

import http.client
from urllib.parse import urlsplit

import pytest

from maxset_consumer.settings import SettingsError
from maxset_consumer.ui.enquirer import Enquirer
from maxset_consumer.ui.server import serving


def request(address, path="/view", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    connection.close()
    return response


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8080", 200),
        ("127.0.0.1", 200),
        ("[::1]:8080", 200),
        ("dashboard.TEST:80", 200),
        ("elsewhere.test:8080", 421),
        ("localhost.elsewhere.test", 421),
        ("127.0.0.1.elsewhere.test", 421),
    ],
)
def test_answers_only_to_its_own_names(address, host, status):
    assert request(address, Host=host).status == status


def test_is_read_only_and_sends_its_policy_with_everything(address):
    responses = [request(address, "/"), request(address, method="POST"), request(address, "/server.py")]
    assert [response.status for response in responses] == [200, 405, 404]
    for response in responses:
        policy = response.getheader("Content-Security-Policy")
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy


def test_a_taken_port_is_named(memory, address):
    with (
        pytest.raises(SettingsError, match="in use"),
        serving(memory, Enquirer(None), "127.0.0.1", urlsplit(address).port, []),
    ):
        pass


def test_a_mistyped_address_is_refused(address):
    paths = ("/view?change=yesterday", "/view?search=" + "x" * 201, "/itemsets.csv?window=nowhere")
    assert [request(address, path).status for path in paths] == [400, 400, 404]
