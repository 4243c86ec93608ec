apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  selector: {matchLabels: {app: gateway}}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      # preStop, the drain, 10 s for the last writes, and a margin.
      terminationGracePeriodSeconds: 150
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: gateway}}
      containers:
        - name: gateway
          image: adheed
          args: [serve]
          env:
            - {name: SITE_HOST, valueFrom: {configMapKeyRef: {name: site, key: SITE_HOST}}}
            - {name: TURN_HOST, valueFrom: {configMapKeyRef: {name: site, key: TURN_HOST}}}
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: adheed, key: REDIS_PASSWORD}}}
            - {name: ADHEED_STAGE_SECRET, valueFrom: {secretKeyRef: {name: adheed, key: STAGE_SECRET}}}
            - {name: ADHEED_TURN_SECRET, valueFrom: {secretKeyRef: {name: adheed, key: TURN_SECRET}}}
            # Only coturn can reach this address, so all video comes through it.
            - {name: ADHEED_PUBLIC_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: ADHEED_TURN_URL, value: "turn:$(TURN_HOST):3478 turn:$(TURN_HOST):3478?transport=tcp"}
            - {name: ADHEED_PUBLIC_URL, value: "https://$(SITE_HOST)"}
            - {name: ADHEED_STORE, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: ADHEED_DATA, value: /tmp/data}
            - {name: ADHEED_MEDIA, value: /media}
            - {name: ADHEED_DRAIN_SECONDS, value: "120"}
            - name: ADHEED_STAGE
              value: face=face:7000 gaze=gaze:7000 speaking=speaking:7000 drowsiness=drowsiness:7000 presence=presence:7000
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 8081}
          startupProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 2, failureThreshold: 60}
          # Not /readyz: a restart while the store is away would lose what sessions hold in memory.
          livenessProbe: {httpGet: {path: /healthz, port: 8080}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: "/readyz?stages=false", port: 8080}, periodSeconds: 5, timeoutSeconds: 5}
          # Until the ingress controller has stopped sending new participants.
          lifecycle: {preStop: {sleep: {seconds: 10}}}
          # One worker fills one core. A limit of one would throttle it whenever another thread ran.
          resources: {requests: {cpu: "1", memory: 768Mi}, limits: {cpu: "2", memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: media, mountPath: /media}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: media, persistentVolumeClaim: {claimName: media}}
---
# Ads and the erasure journal.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: media}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: adheed}
spec:
  selector: {app: gateway}
  ports:
    - {name: http, port: 8080}
    - {name: grpc, port: 8081, appProtocol: kubernetes.io/h2c}
---
# For Prometheus, which must also see gateways that are draining or have lost the store.
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: gateway}
  ports: [{name: http, port: 8080}]
---
# Path by path: participants need no more than these.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: adheed}
spec:
  tls: [{hosts: [adheed.example], secretName: adheed-tls}]
  rules:
    - host: adheed.example
      http:
        paths:
          - {path: /v1, pathType: Prefix, backend: &adheed {service: {name: adheed, port: {name: http}}}}
          - {path: /sdk, pathType: Prefix, backend: *adheed}
          - {path: /watch, pathType: Prefix, backend: *adheed}
          - {path: /try, pathType: Prefix, backend: *adheed}
          - {path: /dashboard, pathType: Prefix, backend: *adheed}
          - {path: /media, pathType: Prefix, backend: *adheed}
          - {path: /, pathType: Exact, backend: *adheed}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 20
  # Well under the 85% at which a worker slows, since a new pod takes only new sessions.
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 55}}}]
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600, policies: [{type: Pods, value: 1, periodSeconds: 150}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: gateway}}}
