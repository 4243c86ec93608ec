# No autoscaler: a change of replicas can move viewers to a relay that does not know them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: coturn}
spec:
  replicas: 2
  selector: {matchLabels: {app: coturn}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  template:
    metadata: {labels: {app: coturn}}
    spec:
      terminationGracePeriodSeconds: 130
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: coturn}}
      containers:
        - name: coturn
          image: coturn/coturn:4.6.3
          command: [turnserver]
          args:
            - -c
            - /etc/coturn/turnserver.conf
            - --static-auth-secret=$(TURN_SECRET)
            - --listening-ip=$(POD_IP)
            - --relay-ip=$(POD_IP)
            # Gateways have no range of their own. The network policy narrows this to their video port.
            - --allowed-peer-ip=$(POD_ADDRESSES)
            - --relay-threads=2  # By default one for each of the node's cores.
          env:
            - {name: TURN_SECRET, valueFrom: {secretKeyRef: {name: adheed, key: TURN_SECRET}}}
            - {name: POD_ADDRESSES, valueFrom: {configMapKeyRef: {name: site, key: POD_ADDRESSES}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          startupProbe: {tcpSocket: {port: 3478}, periodSeconds: 2, failureThreshold: 30}
          livenessProbe: {tcpSocket: {port: 3478}, timeoutSeconds: 5}
          readinessProbe: {tcpSocket: {port: 3478}}
          # coturn does not drain. This lets running ads end, where the load balancer keeps their flows.
          lifecycle: {preStop: {sleep: {seconds: 120}}}
          resources: {requests: {cpu: 500m, memory: 128Mi}, limits: {cpu: "2", memory: 512Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The image's binary carries this capability, and does not start without.
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts: [{name: config, mountPath: /etc/coturn}]
      volumes: [{name: config, configMap: {name: coturn}}]
---
apiVersion: v1
kind: Service
metadata: {name: coturn}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local  # keeps viewers' addresses, by which coturn tells them apart
  selector: {app: coturn}
  ports:
    - {name: udp, port: 3478, protocol: UDP}
    - {name: tcp, port: 3478, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coturn}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: coturn}}}
