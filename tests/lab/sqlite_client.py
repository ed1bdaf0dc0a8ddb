"""A client with transactions, whose store is an SQLite file beside it."""

import json
import sqlite3
import sys
from typing import Any

Message = dict[str, Any]

database = sqlite3.connect("store.sqlite", timeout=5, isolation_level=None)


def read(key: str) -> Any:
    row = database.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchone()
    return json.loads(row[0]) if row else None


def write(key: str, value: Any) -> None:
    database.execute("REPLACE INTO entries VALUES (?, ?)", [key, json.dumps(value)])


def step(function: str, key: str, value: Any) -> list[Any]:
    if function == "read":
        return [function, key, read(key)]
    write(key, [*(read(key) or []), value] if function == "append" else value)
    return [function, key, value]


def transfer(request: Message) -> Message:
    payer = read(request["from"])
    payee = read(request["to"])
    if payer is None or payee is None or payer < request["amount"]:
        return {"type": "fail", "error": "insufficient funds"}
    write(request["from"], payer - request["amount"])
    write(request["to"], payee + request["amount"])
    return {}


def perform(request: Message) -> Message:
    function = request["f"]
    if function == "init":
        database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value TEXT)")
        return {}
    if function in ("read", "write"):
        return {"value": step(function, request["key"], request.get("value"))[2]}
    print(function, "at", request["isolation"], file=sys.stderr, flush=True)
    if function == "transfer":
        return transfer(request)
    return {"value": [step(*asked) for asked in request["value"]]}


database.execute("PRAGMA synchronous = OFF")
for line in sys.stdin:
    request = json.loads(line)
    try:
        database.execute("BEGIN IMMEDIATE")
        reply = perform(request)
        database.execute("COMMIT")
    except sqlite3.OperationalError as error:
        database.rollback()
        reply = {"type": "fail", "error": str(error)}
    print(json.dumps({"id": request["id"], "type": "ok", **reply}), flush=True)
