# One daemon a node. Set both `image` lines to where you pushed deploy/Containerfile's image.
apiVersion: v1
kind: Namespace
metadata:
  name: evring
  labels:
    # Only for the hostPath volume, which no stricter level allows.
    pod-security.kubernetes.io/enforce: privileged
---
# Some clusters, GKE among them, admit a critical pod only where a quota names its class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: evringd
  namespace: evring
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: evringd
  namespace: evring
data:
  # After a change: kubectl --namespace evring rollout restart daemonset evringd
  evringd.toml: |
    [limits]
    # Keep the container's memory limit 1 GiB above this.
    memory_mib = 8192

    #[metrics]
    #port = 9837
    #address = "0.0.0.0"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: evringd
  namespace: evring
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: evringd
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # The old daemon must let go of the socket first. Clients carry their events over the gap.
      maxSurge: 0
      maxUnavailable: 1
  minReadySeconds: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: evringd
    spec:
      # Without it no death on the node is noticed, so it is the last to be evicted.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      nodeSelector:
        kubernetes.io/os: linux
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsUser: 19837
        runAsGroup: 19837
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet creates the folder for root, and fsGroup does not apply to a hostPath.
        - name: own-folder
          image: evring:0.2.0
          command: [chown, --from=0, "19837:19837", /run/evring]
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 32Mi}
          volumeMounts:
            - {name: sockets, mountPath: /run/evring}
      containers:
        - name: evringd
          image: evring:0.2.0
          env:
            # So that `evring` sees every domain, in a probe and under `kubectl exec`.
            - {name: EVRING_SOCKET, value: /run/evring-admin/admin.sock}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            # No CPU limit: throttling would delay the release of a dead recorder's waiters.
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 9216Mi}
          # Every domain's thread has to answer this one.
          livenessProbe:
            exec:
              command: [evring, status]
            periodSeconds: 10
            timeoutSeconds: 8
            failureThreshold: 3
          # This one comes in as the node's pods do.
          readinessProbe:
            exec:
              command: [evring, status, --socket, /run/evring/evring.sock]
            periodSeconds: 10
            timeoutSeconds: 8
          volumeMounts:
            - {name: sockets, mountPath: /run/evring}
            - {name: admin, mountPath: /run/evring-admin}
            - {name: config, mountPath: /etc/evring, readOnly: true}
      volumes:
        - name: sockets
          hostPath: {path: /run/evring, type: DirectoryOrCreate}
        # Not on the host, where any pod that runs as root could open the admin socket.
        - name: admin
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: config
          configMap: {name: evringd}
