version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  ignore_only:
    # A peer answers a public request for its own share, in the same messages.
    RPC_REQUEST_RESPONSE_UNIQUE:
      - proto/hotkey/v1
breaking:
  use:
    - FILE
