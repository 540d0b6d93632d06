"""Drives redis-py for the tests. The protocol is described in process_test.go."""

import json
import logging
import sys

import redis

logging.disable()  # it prints a traceback for each redirect
target = json.loads(sys.argv[1])
host, port = target["host"], target["port"]
options = {"password": target["password"] or None, "client_name": "compat", "decode_responses": True}
if target["topology"] == "cluster":
    client = redis.RedisCluster(host, port, **options)
elif target["topology"] == "sentinel":
    client = redis.Sentinel([(host, port)]).master_for(target["master"], **options)
else:
    client = redis.Redis(host, port, db=target["db"], **options)
subscriber = None


def pipeline(*keys):
    batch = client.pipeline(transaction=False)
    for key in keys:
        batch.get(key)
    return batch.execute()


def transaction(key):
    # This release has no MULTI on a cluster, but lends out the client of a key's server.
    server = client.get_node_from_key(key).redis_connection if target["topology"] == "cluster" else client
    return server.pipeline().incr(key).get(key).execute()


def subscribe(channel):
    global subscriber
    subscriber = client.pubsub()
    subscriber.subscribe(channel)
    next(subscriber.listen())


def receive():
    message = next(subscriber.listen())
    subscriber.close()
    return [message["data"]]


def store(key, value):
    client.set(key, value)


operations = {
    "get": lambda key: [client.get(key)],
    "set": store,
    "pipeline": pipeline,
    "transaction": transaction,
    "subscribe": subscribe,
    "receive": receive,
    "pop": lambda key: [client.blpop(key, 0)[1]],
}

for line in sys.stdin:
    name, *args = json.loads(line)
    try:
        answer = {"values": ["" if value is None else str(value) for value in operations[name](*args) or []]}
    except Exception as error:
        answer = {"error": repr(error)}
    print(json.dumps(answer), flush=True)
