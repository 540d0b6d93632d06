"""Invalidates keys after a commit, with the standard library alone.

    python3 invalidate.py http://127.0.0.1:7601,http://127.0.0.1:7602 shop product:42
"""

import http.client
import json
import os
import sys
import urllib.error
import urllib.request


def invalidate(nodes, app, keys=(), prefixes=(), token=None):
    """Returns once no client serves the old values, and raises if no node confirms that."""
    body = json.dumps({"app": app, "keys": list(keys), "prefixes": list(prefixes)}).encode()
    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = "Bearer " + token
    failures = []
    for node in nodes:
        request = urllib.request.Request(node + "/api/Invalidate", body, headers)
        try:
            with urllib.request.urlopen(request, timeout=35 if prefixes else 10) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            failures.append(f"{node}: {error.read().decode().strip()}")
            if error.code < 500 and error.code != 429:
                break  # every node would refuse it
        except (OSError, http.client.HTTPException) as error:
            failures.append(f"{node}: {error}")
    raise RuntimeError("invalidation not confirmed: " + "; ".join(failures))


if __name__ == "__main__":
    invalidate(sys.argv[1].split(","), sys.argv[2], sys.argv[3:], token=os.environ.get("HOTKEY_TOKEN"))
