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


def perform(cursor: pymysql.cursors.Cursor, request: Message) -> Message:
    f = request["f"]
    if f == "read":
        cursor.execute("SELECT v FROM kv WHERE k = %(key)s", request)
        row = cursor.fetchone()
        return {"type": "ok", "value": row[0] if row else None}
    if f == "write":
        upsert = "INSERT INTO kv VALUES (%(key)s, %(value)s) ON DUPLICATE KEY UPDATE v = %(value)s"
        cursor.execute(upsert, request)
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
        except pymysql.MySQLError as error:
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
