import pytest
import redis

from harness.servers.waiting import wait_until


@pytest.fixture
def server(redis_server):
    return redis_server


@pytest.fixture
def client(server):
    with redis.from_url(server.fresh_url(), decode_responses=True) as client:
        yield client


def test_a_password_is_needed(server):
    with pytest.raises(redis.AuthenticationError):
        redis.from_url(f"redis://127.0.0.1:{server.port}").ping()


def test_a_crash_keeps_what_was_acknowledged(server, client):
    client.set("spent", 60)
    before = client.info()["process_id"]
    server.hold_background_writes()
    server.crash()
    client.connection_pool.disconnect()
    assert client.info()["process_id"] != before
    assert client.get("spent") == "60"


@pytest.mark.parametrize(
    "change", [{}, {"appendonly": "no"}, {"appendfsync": "no"}, {"requirepass": "other"}]
)
def test_fresh_url_undoes_what_a_target_changed(server, client, change):
    client.set("spent", 60)
    client.copy("spent", "spent", destination_db=3)
    script = client.script_load("return 1")
    for name, setting in change.items():
        client.config_set(name, setting)
    with redis.from_url(server.fresh_url(), decode_responses=True) as new:
        assert new.info("keyspace") == {}
        assert new.script_exists(script) == [False]
        assert new.config_get("appendonly", "appendfsync") == {"appendonly": "yes", "appendfsync": "always"}


def test_wipe_drops_the_data_and_keeps_the_clients(server, client):
    client.set("spent", 60)
    session = client.client_id()
    server.wipe()
    assert client.get("spent") is None
    assert client.client_id() == session


def test_a_session_is_seen_to_block_and_to_end(server, client):
    details = client.client_info()
    port = int(details["addr"].rpartition(":")[2])
    assert server.session(port) == details["id"]
    assert not server.is_blocked(details["id"])
    client.connection_pool.get_connection().send_command("BLPOP", "queue", 0)
    wait_until(lambda: server.is_blocked(details["id"]), "the client to block")
    server.fresh_url()
    assert server.session(port) is None
