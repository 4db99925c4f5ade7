# An example: two containers that share events. Put your own images and commands in.
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    # The user id picks the domain. Pods of one node with the same id share their events and names,
    # whatever their namespaces, so give each tenant its own.
    runAsUser: 20001
    runAsGroup: 20001
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  initContainers:
    # On a new node this pod can be ahead of the daemon, and a program's first call would fail.
    - name: await-daemon
      image: evring:0.2.0
      command: [sh, -c, "until evring status; do sleep 1; done"]
      securityContext: &unprivileged
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
      volumeMounts: &sockets
        # Connecting needs no write access, and without it no pod can replace the sockets.
        - {name: evring, mountPath: /run/evring, readOnly: true}
  containers:
    - name: loader
      image: your-training-image:1
      command: [python, load.py]
      env:
        # A pid means little in another container, so culprits are known by their labels.
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: EVRING_LABEL, value: $(POD)/loader}
      securityContext: *unprivileged
      volumeMounts: *sockets
    - name: trainer
      image: your-training-image:1
      command: [python, train.py]
      env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: EVRING_LABEL, value: $(POD)/trainer}
      resources:
        limits:
          nvidia.com/gpu: 1
      securityContext: *unprivileged
      volumeMounts: *sockets
  volumes:
    # The folder and not the socket, which a restart of the daemon replaces.
    - name: evring
      hostPath: {path: /run/evring, type: Directory}
