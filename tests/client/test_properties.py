from maxset_consumer.settings import ConnectionSettings, load
from maxset_consumer.settings.base import reveal_all


def test_a_property_in_the_settings_file_needs_no_quotes_around_its_name(tmp_path):
    config = tmp_path / "maxset.toml"
    config.write_text('[kafka]\n"client.rack" = "a"\nlinger.ms = 5\nsocket.keepalive.enable = true\n')
    assert reveal_all(load(ConnectionSettings, {"bootstrap": "unused"}, config).kafka) == {
        "client.rack": "a",
        "linger.ms": "5",
        "socket.keepalive.enable": "true",
    }
