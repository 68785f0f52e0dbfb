"""Real SQL servers, and connections to them with each driver."""

import atexit
import functools
import subprocess
from urllib.parse import urlsplit

import MySQLdb
import MySQLdb.cursors
import psycopg
import psycopg2
import psycopg2.extras
import pymysql
from harness import BUILD


@functools.cache
def store_url(server):
    """Starts the server, which stops when this process ends. The URL ends in ? or &."""
    command = [BUILD / "tests/serve", server, "sh", "-c", 'echo "$SERVED_STORE"; cat']
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process.stdout.readline().strip()


def login(server):
    url = urlsplit(store_url(server))
    return {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}, url.path[
        1:
    ]


def sqlalchemy_url(server, scheme):
    return f"{scheme}://{store_url(server).partition('://')[2].partition('?')[0]}"


def connect(driver, autocommit=False):
    """With rows as dicts, as many applications have them."""
    account, name = login(server_of(driver))
    if driver == "psycopg":
        return psycopg.connect(
            **account, dbname=name, autocommit=autocommit, row_factory=psycopg.rows.dict_row
        )
    if driver == "psycopg2":
        connection = psycopg2.connect(**account, dbname=name, cursor_factory=psycopg2.extras.RealDictCursor)
        connection.autocommit = autocommit
        return connection
    module = pymysql if driver == "pymysql" else MySQLdb
    return module.connect(
        **account, database=name, autocommit=autocommit, cursorclass=module.cursors.DictCursor
    )


def server_of(driver):
    return "postgres" if "pg" in driver else "mariadb"


def run(connection, statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return [next(iter(row.values())) for row in cursor.fetchall()] if cursor.description else None


def ask(server, statement):
    with connect("psycopg" if server == "postgres" else "pymysql", autocommit=True) as connection:
        return run(connection, statement)


def new_loans(server):
    ask(server, "DROP TABLE IF EXISTS loans")
    ask(server, "CREATE TABLE loans (member int)")


def loans(server):
    return ask(server, "SELECT member FROM loans ORDER BY member")
