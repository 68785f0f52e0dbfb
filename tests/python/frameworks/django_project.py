"""Django's settings for the tests, with PostgreSQL as "default", and what those tests share.

PYTEST_DONT_REWRITE: the tests import this module before pytest loads it as a plugin.
"""

from concurrent.futures import ThreadPoolExecutor

import django
import pytest
from databases import login, new_loans
from django.conf import settings
from django.db import connections
from support import is_free

SERVERS = {"default": "postgres", "mariadb": "mariadb"}
urlpatterns = []


def database(server, engine):
    account, name = login(server)
    return {
        "ENGINE": f"django.db.backends.{engine}",
        "NAME": name,
        **{k.upper(): v for k, v in account.items()},
    }


settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="test",
    DATABASES={
        "default": {**database("postgres", "postgresql"), "ATOMIC_REQUESTS": True},
        "mariadb": database("mariadb", "mysql"),
        "sqlite": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"},
    },
)
django.setup()


@pytest.fixture(params=SERVERS)
def alias(request):
    new_loans(SERVERS[request.param])
    yield request.param
    connections.close_all()


def insert(alias, member):
    with connections[alias].cursor() as cursor:
        cursor.execute("SELECT 1 FROM loans WHERE member = %s", [member])
        if not cursor.fetchone():
            cursor.execute("INSERT INTO loans VALUES (%s)", [member])


def is_free_for_others(store, key):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(is_free, store, key).result()
