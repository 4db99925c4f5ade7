# An example: pods on several nodes that share the events whose names start with "job/". Put your own
# image and command in, and first make the relays' credentials:
#
#   evring relay --new-credentials | kubectl create secret generic job-relay --from-file=job.pem=/dev/stdin
apiVersion: v1
kind: Service
metadata:
  name: job-relay
spec:
  clusterIP: None # So its name stands for every pod's address.
  publishNotReadyAddresses: true
  selector: {job: linked}
  ports:
    - {name: relay, port: 7420}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: linked
spec:
  serviceName: job-relay
  replicas: 4
  podManagementPolicy: Parallel
  selector:
    matchLabels: {job: linked}
  template:
    metadata:
      labels: {job: linked}
    spec:
      automountServiceAccountToken: false
      # A domain needs one relay, so one of these pods to a node.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {job: linked}
      securityContext:
        runAsUser: 20002
        runAsGroup: 20002
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # A sidecar: it ends after the trainer, and so can tell the other pods how that has ended.
        - name: relay
          restartPolicy: Always
          image: evring:0.2.0
          command: [evring, relay]
          args:
            - --peer=job-relay
            - --share=job/
            - --server-name=evring-relay
            - --cert=/credentials/job.pem
            - --key=/credentials/job.pem
            - --ca=/credentials/job.pem
          startupProbe:
            tcpSocket: {port: 7420}
            periodSeconds: 1
            failureThreshold: 60
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - &sockets {name: evring, mountPath: /run/evring, readOnly: true}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      containers:
        - name: trainer
          image: your-training-image:1
          command: [python, train.py]
          securityContext: *unprivileged
          volumeMounts: [*sockets]
      volumes:
        - name: evring
          hostPath: {path: /run/evring, type: Directory}
        - name: credentials
          secret: {secretName: job-relay}
