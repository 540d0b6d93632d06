app: shop
rules:
  - prefix: "product:"
    threshold: 20
  - prefix: "addr:" # orders from one address
    threshold: 5
    limit: 30/m
    burst: 5
