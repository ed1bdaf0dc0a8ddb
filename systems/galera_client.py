"""keelhaul's client for MariaDB: a JSON request a line in, a JSON reply a line out."""

import json
import sys
from typing import Any

import pymysql

Message = dict[str, Any]

DUPLICATE_KEY = 1062
# The node is not in the cluster, or the statement gave up waiting before it could commit.
NOT_APPLIED = {1047, 1205}
# Usually a lost conflict. But a node that is cut off while it commits says the same, and the
# other nodes may have applied that write.
DEADLOCK = 1213

# With wsrep_sync_wait = 1 only SELECT waits. A DELETE or UPDATE would then look at a stale copy,
# and could find no row and change nothing. The bits 2 and 4 make those and INSERT wait as well.
WRITES_WAIT_IF_READS_DO = "SET wsrep_sync_wait = @@wsrep_sync_wait | IF(@@wsrep_sync_wait & 1, 6, 0)"

# Every stronger level is asked for as SERIALIZABLE.
SQL_LEVELS = {
    "read-committed": "READ COMMITTED",
    "repeatable-read": "REPEATABLE READ",
    "snapshot-isolation": "REPEATABLE READ",
}


class UncommittedError(Exception):
    """A transaction broke off before its COMMIT was sent, and so cannot have been applied."""


def connect(init: Message) -> "pymysql.Connection[Any]":
    if init["proxy"]:
        sys.exit("this client cannot use a tunnel; give the host an `api` that can be reached")
    return pymysql.connect(
        host=init["host"],
        port=init["port"],
        user="keelhaul",
        password=init["secrets"]["password"],
        database="keelhaul",
        autocommit=True,
        init_command=WRITES_WAIT_IF_READS_DO,
        connect_timeout=1,
        read_timeout=0.8 * init["timeout"],
        ssl_disabled=True,
    )


def read(cursor: pymysql.cursors.Cursor, key: str) -> Any:
    cursor.execute("SELECT v FROM kv WHERE k = %s", [key])
    row = cursor.fetchone()
    return row[0] if row else None


def write(cursor: pymysql.cursors.Cursor, key: str, value: int) -> None:
    cursor.execute("INSERT INTO kv VALUES (%s, %s) ON DUPLICATE KEY UPDATE v = %s", [key, value, value])


def register_step(cursor: pymysql.cursors.Cursor, f: str, key: str, value: Any) -> list[Any]:
    if f == "read":
        return [f, key, read(cursor, key)]
    write(cursor, key, value)
    return [f, key, value]


def list_step(cursor: pymysql.cursors.Cursor, f: str, key: str, value: Any) -> list[Any]:
    if f == "read":
        cursor.execute("SELECT v FROM lists WHERE k = %s", [key])
        row = cursor.fetchone()
        return [f, key, json.loads(f"[{row[0]}]") if row else []]
    upsert = "INSERT INTO lists VALUES (%s, %s) ON DUPLICATE KEY UPDATE v = CONCAT(v, ',', %s)"
    cursor.execute(upsert, [key, value, value])
    return [f, key, value]


def transfer(cursor: pymysql.cursors.Cursor, request: Message) -> Message:
    payer = read(cursor, request["from"])
    payee = read(cursor, request["to"])
    if payer is None or payee is None or payer < request["amount"]:
        return {"type": "fail", "error": "insufficient funds"}
    write(cursor, request["from"], payer - request["amount"])
    write(cursor, request["to"], payee + request["amount"])
    return {"type": "ok"}


def transact(cursor: pymysql.cursors.Cursor, request: Message) -> Message:
    level = SQL_LEVELS.get(request["isolation"], "SERIALIZABLE")
    reply: Message
    try:
        cursor.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
        cursor.execute("START TRANSACTION")
        if request["f"] == "transfer":
            reply = transfer(cursor, request)
        else:
            step = list_step if request["f"] == "append" else register_step
            reply = {"type": "ok", "value": [step(cursor, *asked) for asked in request["value"]]}
    except pymysql.MySQLError as error:
        raise UncommittedError(str(error)) from error
    cursor.execute("COMMIT")
    return reply


def perform(cursor: pymysql.cursors.Cursor, request: Message) -> Message:
    f = request["f"]
    if f in ("txn", "append", "transfer"):
        return transact(cursor, request)
    if f == "read":
        return {"type": "ok", "value": read(cursor, request["key"])}
    if f == "write":
        write(cursor, request["key"], request["value"])
    elif f == "delete":
        cursor.execute("DELETE FROM kv WHERE k = %(key)s", request)
    elif request["old"] is None:
        cursor.execute("INSERT INTO kv VALUES (%(key)s, %(value)s)", request)
    elif not cursor.execute("UPDATE kv SET v = %(value)s WHERE k = %(key)s AND v = %(old)s", request):
        return {"type": "fail", "error": "mismatch"}
    return {"type": "ok"}


def main() -> None:
    init: Message = {}
    connection = None
    for line in sys.stdin:
        request = json.loads(line)
        reply: Message = {"type": "ok"}
        is_sent = False
        try:
            if request["f"] == "init":
                init = request
            else:
                connection = connection or connect(init)
                is_sent = True
                reply = perform(connection.cursor(), request)
        except UncommittedError as error:
            reply = {"type": "fail", "error": str(error)}
            # Dropping the connection rolls back whatever the server has not.
            connection = None
        except pymysql.MySQLError as error:
            if "isolation" in request:
                # The next transaction must not begin by committing what is left of this one.
                connection = None
            if error.args[0] == DUPLICATE_KEY and request["f"] == "cas":
                reply = {"type": "fail", "error": "mismatch"}
            elif error.args[0] in NOT_APPLIED or not is_sent:
                reply = {"type": "fail", "error": str(error)}
            elif error.args[0] == DEADLOCK:
                reply = {"type": "info", "error": str(error)}
            else:
                reply, connection = {"type": "info", "error": str(error)}, None
        print(json.dumps({"id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
