import subprocess

from harness import BUILD, SOURCE


def run(name):
    return subprocess.check_output([BUILD / "bin" / name], text=True, timeout=300)


def test_join_team(store):
    output = run("join_team")
    verdicts = {line[:20].strip(): line.split()[-1] for line in output.splitlines() if line}
    assert verdicts["no lock"] == "broken"
    assert verdicts["one global key"] == verdicts["user and team keys"] == "correct"
    assert "max_hold ran out" in output
    assert "4 of 4 members" in output


def test_event_loop(store):
    assert run("event_loop") == "1000 of 1000 requests served; the first account has 100\n"


def test_the_readme_shows_the_first_example():
    assert (SOURCE / "examples/first_lock.c").read_text() in (SOURCE / "README.md").read_text()
    assert run("first_lock").startswith("alone with team 42")


def test_register_account(store):
    unguarded, once = run("register_account").splitlines()[-2:]
    assert " 0 key conflicts" not in unguarded
    assert "1 row, 1 insert tried, 0 key conflicts, 64 of 64 got the account's id" in once


def test_dispatcher():
    lines = run("dispatcher").splitlines()
    assert (lines[0], lines[-1]) == ("started", "stopped")
    assert sum(line.endswith(": done") for line in lines) == 3
    assert 'job 2, example-mail, attempt 1: failed: "sales" is no address' in lines
    assert "job 3, example-mail, attempt 3: failed: the mailbox is full" in lines


def test_fenced_write(store):
    output = run("fenced_write")
    assert "lock alone: 10 + 5 = 10;" in output
    assert "with token: 10 + 5 = 15;" in output
    page = (SOURCE / "docs/safety.md").read_text()
    assert output in page
    statements = [line.rstrip(";") for line in page.splitlines() if line.startswith("UPDATE")]
    assert statements
    assert all(
        f'"{statement}"' in (SOURCE / "examples/fenced_write.c").read_text() for statement in statements
    )
