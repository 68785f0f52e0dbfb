"""The installed files, and a server of each store. The servers run outside Debian 11, on loopback ports."""

import shutil
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from debian11 import DIST, HOME, ROOT, run
from harness import BUILD, accepts, eventually, free_port
from manual import script_in

ENDS_WITH_TESTS = ["setpriv", "--pdeathsig", "KILL"]


class Store(NamedTuple):
    url: str  # ends in ? or &
    ca: Path | None = None  # has the same path inside and outside Debian 11
    ca_option: str = ""

    @property
    def trusting_url(self):
        return self.url.replace("sslrootcert=system&", "") + (
            f"{self.ca_option}={self.ca}" if self.ca else ""
        )


@pytest.fixture(scope="session")
def downloads():
    shutil.rmtree(HOME)
    shutil.copytree(DIST, HOME)
    shutil.chown(HOME, 1000, 1000)


@pytest.fixture(scope="session")
def archive(downloads):
    """Installs it as the manual says, and returns its directory as seen from outside."""
    assert "hello" in run("sh", "-ec", script_in("docs/install.md", "Archive"))
    return next(HOME.glob(".local/onelock-*"))


@pytest.fixture(scope="session")
def wheel(downloads):
    assert "hello" in run("sh", "-ec", script_in("docs/install.md", "Wheel"))


@pytest.fixture(scope="session")
def processes():
    started = []
    yield started
    for process in started:
        # `serve` stops its server, and removes its files, when its input ends.
        (process.stdin.close if process.stdin else process.kill)()
        process.wait()


def serve(processes, name):
    command = [BUILD / "tests/serve", name, "sh", "-c", 'echo "$SERVED_STORE" "$SERVED_DIRECTORY"; cat']
    processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
    url, directory = processes[-1].stdout.readline().split()
    return url, Path(directory, "tls")


def start(processes, command):
    """Runs a server with a free port in place of PORT, and returns the port."""
    port = free_port()
    words = [str(word).replace("PORT", str(port)) for word in command]
    server = subprocess.Popen([*ENDS_WITH_TESTS, *words], stdout=subprocess.DEVNULL)
    processes.append(server)

    def listens():
        assert server.poll() is None, f"{words[0]} did not start"
        return accepts(port)

    eventually(listens)
    return port


def start_tls_servers(processes, tls, data):
    certificate, key, ca = tls / "server.crt", tls / "server.key", tls / "ca.crt"
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", "0", "--tls-port", "PORT", "--dir", data]
    redis += ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    memcached = ["memcached", "--user=root", "--listen=127.0.0.1", "--port=PORT", "--enable-ssl"]
    memcached += ["--disable-evictions", f"--extended=ssl_chain_cert={certificate},ssl_key={key}"]
    etcd = ["etcd", f"--data-dir={data}/etcd", f"--cert-file={certificate}", f"--key-file={key}"]
    etcd += ["--listen-client-urls=https://127.0.0.1:PORT", "--advertise-client-urls=https://localhost:PORT"]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{free_port()}", "--logger=zap", "--log-level=error"]
    etcd += ["--heartbeat-interval=20", "--election-timeout=100"]
    return {
        scheme: Store(f"{scheme}://localhost:{start(processes, command)}?", ca, "cacert")
        for scheme, command in {"rediss": redis, "memcacheds": memcached, "etcds": etcd}.items()
    }


@pytest.fixture(scope="session")
def stores(processes, tmp_path_factory):
    found = {"file": Store("file:///tmp/locks?")}
    for name in ("redis", "memcached", "zookeeper"):
        found[name] = Store(serve(processes, name)[0])
    for name in ("mysql", "mariadb"):
        url, tls = serve(processes, name)
        # MySQL's first login without TLS needs the server's public key.
        found[f"{name}-plain"] = Store(url)
        url = url.replace("127.0.0.1", "localhost").replace("=disabled", "=verify_identity")
        found[name] = Store(url, tls / "ca.crt", "ssl-ca")
    url, tls = serve(processes, "postgres")
    url = url.replace("127.0.0.1", "localhost").replace("=disable", "=verify-full&sslrootcert=system")
    found["postgres"] = Store(url, tls / "ca.crt", "sslrootcert")
    found |= start_tls_servers(processes, tls, tmp_path_factory.mktemp("servers"))
    shutil.rmtree(ROOT / "tmp")
    (ROOT / "tmp").mkdir()
    (ROOT / "tmp").chmod(0o1777)
    for ca in {store.ca for store in found.values() if store.ca}:
        inside = ROOT / ca.relative_to("/")
        inside.parent.mkdir(parents=True)
        shutil.copy(ca, inside)
    return found
