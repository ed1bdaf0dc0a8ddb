"""A client program for etcd that has every operation of the protocol but transactions."""

import base64
import json
import sys
import urllib.error
import urllib.request
from typing import Any

Json = dict[str, Any]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# The request `init`, which says where the server is.
settings: Json = {}


def encode(text: object) -> str:
    return base64.b64encode(str(text).encode()).decode()


def decode(text: str) -> str:
    return base64.b64decode(text).decode()


def send(path: str, body: Json, timeout: float) -> Any:
    url = f"http://{settings['host']}:{settings['port']}/v3/{path}"
    return OPENER.open(url, json.dumps(body).encode(), timeout)


def call(path: str, **body: Any) -> Any:
    return json.load(send(path, body, settings["timeout"]))


def under(prefix: str) -> Json:
    return {"key": encode(prefix), "range_end": encode(prefix + "~")}


def put_if(request: Json, comparison: Json, **more: Any) -> Any:
    put = {"key": encode(request["key"]), "value": encode(request["value"]), **more}
    return call("kv/txn", compare=[comparison], success=[{"request_put": put}])


def watch(request: Json) -> Json:
    start = {**under(request["prefix"]), "start_revision": request["index"] + 1}
    changes = []
    try:
        with send("watch", {"create_request": start}, request["wait"]) as stream:
            for line in stream:
                for event in json.loads(line)["result"].get("events", []):
                    pair = event["kv"]
                    value = decode(pair["value"]) if "value" in pair else None
                    changes.append([decode(pair["key"]), int(pair["mod_revision"]), value])
                if changes:
                    break
    except TimeoutError:
        pass
    return {"value": changes}


def claim(request: Json) -> Json:
    is_free = {"key": encode(request["key"]), "target": "CREATE", "create_revision": 0}
    try:
        reply = put_if(request, is_free, lease=request["lease"])
    except urllib.error.HTTPError as error:
        if b"lease not found" in error.read():
            return {"value": "no-lease"}
        raise
    if not reply.get("succeeded"):
        return {"value": "held"}
    return {"value": "won", "token": int(reply["header"]["revision"])}


def perform(request: Json) -> Json:
    key = encode(request.get("key"))
    match request["f"]:
        case "init":
            settings.update(request)
        case "read":
            pairs = call("kv/range", key=key, serializable=settings["mode"] == "serializable")
            for pair in pairs.get("kvs", []):
                return {"value": int(decode(pair["value"])), "version": int(pair["mod_revision"])}
            return {"value": None}
        case "write":
            call("kv/put", key=key, value=encode(request["value"]))
        case "delete":
            call("kv/deleterange", key=key)
        case "cas":
            is_unchanged = {"key": key, "target": "MOD", "mod_revision": request["version"]}
            if not put_if(request, is_unchanged).get("succeeded"):
                return {"type": "fail", "error": "mismatch"}
        case "list":
            reply = call("kv/range", **under(request["prefix"]), serializable=request["own"])
            return {
                "value": [decode(pair["key"]) for pair in reply.get("kvs", [])],
                "indexes": [int(pair["mod_revision"]) for pair in reply.get("kvs", [])],
                "index": int(reply["header"]["revision"]),
            }
        case "watch":
            return watch(request)
        case "grant":
            reply = call("lease/grant", TTL=round(request["ttl"]))
            return {"lease": reply["ID"], "ttl": int(reply["TTL"]), "lifetime": int(reply["TTL"])}
        case "renew":
            return {"value": "TTL" in call("lease/keepalive", ID=request["lease"])["result"]}
        case "revoke":
            call("lease/revoke", ID=request["lease"])
        case "claim":
            return claim(request)
        case "write-fenced":
            lock = encode(request["lock"])
            is_held = {"key": lock, "target": "CREATE", "create_revision": request["token"]}
            return {"value": put_if(request, is_held).get("succeeded", False)}
        case other:
            return {"type": "fail", "error": f"there is no operation {other}"}
    return {}


for line in sys.stdin:
    received = json.loads(line)
    try:
        outcome = {"type": "ok", **perform(received)}
    except (OSError, KeyError) as error:
        outcome = {"type": "info", "error": repr(error)}
    print(json.dumps({"id": received["id"], **outcome}), flush=True)
