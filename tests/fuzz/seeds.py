"""Well-formed inputs for each target to start from."""

import struct
from pathlib import Path


def resp(value: object) -> bytes:
    if isinstance(value, int):
        return b":%d\r\n" % value
    if isinstance(value, list):
        return b"*%d\r\n" % len(value) + b"".join(map(resp, value))
    text = str(value).encode()
    return text + b"\r\n" if text[:1] in (b"+", b"-") else b"$%d\r\n%s\r\n" % (len(text), text)


def redis(url: str, calls: str, *replies: object) -> bytes:
    return f"{url}\n{calls}\n".encode() + b"\f".join(map(resp, replies))


def checked(*replies: object) -> list[object]:
    """Each reply, and the one to the check of the server's role."""
    return [each for reply in replies for each in (reply, 0)]


def sentinel(run_id: str, primary: str) -> list[object]:
    return [["config-epoch", "1"], run_id, [primary, "1"], [PEER]]


def item(value: str) -> str:
    return f"VA {len(value)} c7 t30\r\n{value}"


def memcached(calls: str, *replies: str, url: str = "memcached://host", first: tuple[str, ...] = ()) -> bytes:
    greeting = "STAT time 1800000000\r\nSTAT uptime 5\r\nEND"
    return (
        f"{url}\n{calls}\n" + "".join(f"{reply}\r\n\f" for reply in (*first, greeting, *replies))
    ).encode()


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2, len(content)]) + content


def slot(owner: int, ticket: int, mode: str = "x", since_ms: int = 1, size: int = 15) -> bytes:
    """As in src/stores/file/layout.h."""
    return struct.pack(
        "<8Q2I184s", owner, ticket, 0, 2**62, 1, since_ms, 1, 1, size, ord(mode), b"key\0label\0host"
    )


# A proxy in the column's first row, and one of its overflow entries.
CROWD = (
    struct.pack("<8Q2I184s", 2, 1, 0, 2**62, 2**64 - 1, 1, 0, 1, 4, ord("x"), b"key")
    + bytes(5 * 256)
    + struct.pack("<8Q2I184s", 2, 2, 0, 2**62, 1, 1, 4096, 1, 184, 2**31 + ord("s"), b"\0label\0host")
)
SERVER = "redis://user:password@host/1"
HELLO = ["server", "redis", "version", "7.0.0", "mode", "standalone", "role", "master"]
WELCOME = ("+OK", "+OK", 0, HELLO)
INFO = "# Memory\r\nmaxmemory:9\r\nmaxmemory_policy:allkeys-lru\r\nconnected_slaves:1\r\naof_enabled:0\r\n"
HOLDER = ["hash", 30000, 1, "1800000000000000", "1 host label", 1, "p2"]
SLOTS = [[0, 9000, ["one", 1], ["two", 2]], [9001, 16383, ["", 3]]]
MAP = (SLOTS, "cluster_state:ok")
CONFIG = (["save", ""], ["client-output-buffer-limit", "normal 1 0 0"], ["timeout", "1"])
PEER = ["ip", "two", "port", "26379", "flags", "s_down"]
LOCK = item("onelock:1 claim:1 5 1800000009 1800000000 1 host label")
WAITERS = item("onelock:1 1800000030 claim:2\n")
STATS = "STAT version 1.6\r\nSTAT evictions 1\r\nSTAT cas_enabled no\r\nSTAT item_size_max 1024\r\nEND"
RANGE = field(2, field(1, b"key/694d") + b"\x10\x01") + field(
    2, field(1, b"key/onelock-handle-1") + b"\x10\x02" + field(5, b"onelock:1 5 1 host label")
)
TICKET = struct.pack("<Q", 9)

SEEDS: dict[str, list[bytes]] = {
    "url": [b"redis://me:p%40ss@one:1,[::1]:2/a%20b?ttl=2s&password=x%26", b" file:///var/locks\n"],
    "duration": [b"1h30m", b"1.5", b"500ms 7d"],
    "ticket": [b"onelock1_" + b"a" * 32 + b"_0123abcd_p_2_33_1800000000_1_6b_34_5_0_ff01"],
    "zone": [Path("/usr/share/zoneinfo", name).read_bytes() for name in ("Asia/Tokyo", "Europe/Berlin")],
    "record": [b"onelock1 d 3600000 5\nprintresult", b"onelock1 a 1 -1\n"],
    "redis_parsers": [
        b"offer 1 2 3 key",
        b"wake 1 2 3 key",
        b"drop 1 0 0 key",
        b"MOVED 1 ::1:6379",
        b"ASK 1 host:1",
        b"ERR @user_script:2: @user_script: 2: -OOM\nredis.call('hset', key)",
        b"a{b}:onelock-x:onelock-key",
    ],
    "redis_replies": [
        redis(SERVER, "take take renew release", *WELCOME, *checked("-NOSCRIPT", 7, [100, 1], 1, 0)),
        redis(SERVER, "inspect list break", *WELCOME, *checked(HOLDER, ["0", ["key"]], HOLDER, "hash")),
        redis(SERVER, "get put forget take", *WELCOME, *checked(["bytes", 1000], 1, 1, -3)),
        redis(SERVER, "take get inspect take", *WELCOME, *checked(-(2**63), ["", 2**63 - 1], HOLDER, "-")),
        redis("redis://host", "take renew renew", 7, "-NOPERM", HELLO, 1, HELLO, 1, ["role", "replica"]),
        redis(
            "redis://host", "examine", HELLO, INFO, *CONFIG, 0, [" +hset", " lrem"], *["-NOPERM to run"] * 8
        ),
        redis("redis+unix:///socket?db=2", "take", "-WRONGPASS"),
        redis(
            "redis+sentinel://one,two/name?replicas=1",
            "take renew",
            *sentinel("a", "host"),
            *sentinel("b", "host"),
            *(7, 1, 0, HELLO),
            "-READONLY",
        ),
        redis("redis+sentinel://one/name", "take", *sentinel("a", "old"), *sentinel("b", "new"), [PEER]),
        redis("redis+cluster://one:1", "take take", *MAP, "-ASK 1 two:2", 0, HELLO, "+OK", 7, 0, HELLO),
        redis("redis+cluster://one:1", "take", *MAP, "-MOVED 1 one:1", 0, HELLO, SLOTS, "cluster_state:fail"),
        redis("redis+cluster://one:1", "list", *MAP, 0, HELLO, *checked(["0", ["key"]], "-TRYAGAIN")),
    ],
    "memcached_replies": [
        memcached("take wait", "EN", "STORED", LOCK, LOCK, WAITERS, "STORED", LOCK, WAITERS, "STORED"),
        memcached("inspect break renew release", WAITERS, LOCK, LOCK, "HD", LOCK, LOCK),
        memcached("get put forget", item("onelock:1 bytes"), "EN", LOCK, "NF"),
        memcached("examine take", STATS, STATS, "SERVER_ERROR out of memory"),
        memcached(
            "take", "EN", url="memcached://me:word@host", first=("CLIENT_ERROR unauthenticated", "STORED")
        ),
    ],
    "etcd_formats": [RANGE, struct.pack(">BI", 0, len(RANGE)) + RANGE, b"onelock:1 3600000\nbytes"],
    "zookeeper_nodes": [
        b"a%2Fb\xc3\xa9",
        b"/locks/app",
        b"Zxid: 0x-5a02\n",
        b"_c_other-lock-0000000001\0_c_own-lock-0000000002\0lock--0000000003\0",
        b"onelock:1 1 host label",
        b"onelock:1 3600000\nbytes",
        b"Zookeeper version: 3.8.0-5a02\nZxid: 0x1\nMode: leader\n",
    ],
    "file_table": [
        b"inspect list take break\n" + TICKET + slot(2, 1) + slot(3, 2**63, since_ms=0),
        b"renew release take list\n" + TICKET + slot(1, 1, "s", size=300) + slot(2**40, 2, "p"),
        b"take inspect\n" + struct.pack("<Q", 2**63 - 1),
        b"take inspect\n" + struct.pack("<Q", 2**64 - 1),
        b"inspect list take break\n" + TICKET + CROWD,
        b"get\n" + TICKET + struct.pack("<2I", 3, 5) + b"keybytes",
    ],
}
