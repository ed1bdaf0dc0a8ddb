"""A client for etcd that is slow to start, and goes wrong in three ways, once each."""

import base64
import json
import sys
import time
import urllib.request


def call(path, **fields):
    body = {name: base64.b64encode(str(value).encode()).decode() for name, value in fields.items()}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.load(opener.open(f"{url}/v3/kv/{path}", json.dumps(body).encode()))


for line in sys.stdin:
    request = json.loads(line)
    reply = {"id": request["id"], "type": "ok"}
    if request["f"] == "init":
        url = f"http://{request['host']}:{request['port']}"
        # Longer than a request may take.
        time.sleep(4)
        print("started", file=sys.stderr)
    elif request["f"] == "read":
        pairs = call("range", key=request["key"]).get("kvs")
        reply["value"] = int(base64.b64decode(pairs[0]["value"])) if pairs else None
    else:
        call("put", key=request["key"], value=request["value"])
        if request["value"] == 10:
            raise RuntimeError("out of sorts")
        if request["value"] == 15:
            time.sleep(60)
        if request["value"] == 20:
            print("nonsense")
    print(json.dumps(reply), flush=True)
