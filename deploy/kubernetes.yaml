# Three secured nodes. Push the image where your cluster can pull it, name it below, and then:
#
#   hotkey secrets secrets --hosts 'hotkey.hotkey.svc,*.hotkey.hotkey.svc'
#   kubectl create namespace hotkey
#   kubectl -n hotkey create secret generic hotkey --from-file=secrets
#   kubectl -n hotkey apply -f kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: hotkey
  labels: &labels
    app.kubernetes.io/name: hotkey
spec:
  clusterIP: None
  # A new node is not ready until it has met another, which it finds by this name.
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - { name: grpc, port: 7401 }
    - { name: https, port: 7601 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hotkey
  labels: &labels
    app.kubernetes.io/name: hotkey
spec:
  serviceName: hotkey
  replicas: 3
  # Started in order, the first pod would wait for the second for ever.
  podManagementPolicy: Parallel
  # Clients must link to each new pod before the next one stops. Cluster DNS
  # may give its old address for 30 s, and then they need 5 s.
  minReadySeconds: 40
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # Service links are variables, and could be taken for HOTKEY_* settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: hotkey
          image: hotkey:latest
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --name=$(POD_NAME)
            - --listen=0.0.0.0:7401
            - --gossip=0.0.0.0:7501
            - --http=0.0.0.0:7601
            - --advertise=$(POD_NAME).hotkey.$(POD_NAMESPACE).svc:7401
            - --gossip-advertise=$(POD_IP):7501
            - --join=hotkey.$(POD_NAMESPACE).svc:7501
            - --expect=2 # keep it above half of the replicas
            - --data=/data
            - --secret-file=/etc/hotkey/cluster-secret
            - --admin-token-file=/etc/hotkey/admin-token
            - --app-token-file=/etc/hotkey/app-tokens
            - --tls-cert=/etc/hotkey/node.pem
            - --tls-key=/etc/hotkey/node-key.pem
            - --tls-ca=/etc/hotkey/ca.pem
            - --log-format=json
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            # For Prometheus and people who only look. Unlike a file, it may be missing from the Secret.
            - name: HOTKEY_READ_TOKEN
              valueFrom: { secretKeyRef: { name: hotkey, key: read-token, optional: true } }
            # For commands that run inside the container.
            - { name: HOTKEY_NODES, value: "127.0.0.1:7401" }
            - { name: HOTKEY_TLS_CA, value: /etc/hotkey/ca.pem }
            - { name: HOTKEY_TOKEN_FILE, value: /etc/hotkey/admin-token }
          ports:
            - { name: grpc, containerPort: 7401 }
            - { name: gossip-tcp, containerPort: 7501 }
            - { name: gossip-udp, containerPort: 7501, protocol: UDP }
            - { name: https, containerPort: 7601 }
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secrets, mountPath: /etc/hotkey, readOnly: true }
      volumes:
        - name: secrets
          secret:
            secretName: hotkey
            defaultMode: 288 # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hotkey
spec:
  # Changes to rules and pins need a majority.
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hotkey
---
# A service that reads its Redis through `hotkey proxy`. Copy the sidecar into your own pods, or try this one:
#
#   kubectl -n hotkey create secret generic shop-redis --from-literal=url=redis://HOST:6379
#   kubectl -n hotkey scale deployment shop --replicas 2
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: &labels
    app.kubernetes.io/name: shop
spec:
  replicas: 0
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: hotkey-proxy
          restartPolicy: Always # a sidecar: it starts before the service, and stops after it
          image: hotkey:latest
          imagePullPolicy: IfNotPresent
          args:
            - proxy
            - --listen=127.0.0.1:7379
            - "--cache=product:"
            - --app=shop
            - --nodes=hotkey.hotkey.svc:7401
            - --tls-ca=/etc/hotkey/ca.pem
            - --token-file=/etc/hotkey/shop.token
            - --http=0.0.0.0:7679
            - --log-format=json
          env:
            - name: HOTKEY_REDIS
              valueFrom: { secretKeyRef: { name: shop-redis, key: url } }
          ports:
            - { name: proxy-http, containerPort: 7679 }
          startupProbe:
            httpGet: { path: /readyz, port: proxy-http }
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: proxy-http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /etc/hotkey, readOnly: true }
      containers:
        # This stands for your service, whose one change is the address of Redis.
        - name: shop
          image: redis:7
          command: [sh, -c, "exec redis-cli -h 127.0.0.1 -p 7379 -r -1 -i 0.001 EXISTS product:42 >/dev/null"]
          securityContext: *confined
      volumes:
        - name: secrets
          secret:
            secretName: hotkey
            defaultMode: 288 # 0440
            # Only these two, as the Secret also holds the nodes' own.
            items:
              - { key: ca.pem, path: ca.pem }
              - { key: shop.token, path: shop.token }
