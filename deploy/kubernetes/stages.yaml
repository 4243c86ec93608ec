# One list, so that the stages can share YAML anchors. The face stage spells everything out.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: face}
    spec:
      selector: {matchLabels: {app: face}}
      strategy: &strategy {rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}}
      template:
        metadata: {labels: {app: face, role: stage}}
        spec: &pod
          terminationGracePeriodSeconds: 45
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
              labelSelector: {matchLabels: {role: stage}}
              matchLabelKeys: [app]
          containers:
            - &container
              name: stage
              image: adheed
              args: [stage, face]
              env:
                - {name: ADHEED_STAGE_PORT, value: "7000"}
                - {name: ADHEED_METRICS_PORT, value: "9100"}
                - {name: ADHEED_STAGE_SECRET, valueFrom: {secretKeyRef: {name: adheed, key: STAGE_SECRET}}}
              # gRPC probes do no TLS. This port opens only after the stage has warmed up.
              startupProbe: {httpGet: &metrics {path: /metrics, port: 9100}, periodSeconds: 2, failureThreshold: 90}
              livenessProbe: {httpGet: *metrics, timeoutSeconds: 5, failureThreshold: 3}
              readinessProbe: {httpGet: *metrics, periodSeconds: 5, timeoutSeconds: 2}
              # Cluster DNS may give gateways this address, and not its successor's, for 30 s more.
              lifecycle: {preStop: {sleep: {seconds: 35}}}
              resources: {requests: {cpu: "1", memory: 256Mi}, limits: {cpu: "2", memory: 512Mi}}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts: [{name: tmp, mountPath: /tmp}]
          volumes: [{name: tmp, emptyDir: {}}]
  # Headless, so that a gateway sees every replica and takes them in turn.
  - apiVersion: v1
    kind: Service
    metadata: {name: face}
    spec: {clusterIP: None, selector: {app: face}, ports: &ports [{name: grpc, port: 7000}, {name: metrics, port: 9100}]}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: face}
    spec: &scaling
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: face}
      minReplicas: 2
      maxReplicas: 20
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 55}}}]
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: face}
    spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: face}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: gaze}
    spec:
      selector: {matchLabels: {app: gaze}}
      strategy: *strategy
      template:
        metadata: {labels: {app: gaze, role: stage}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [stage, gaze]
              resources: &small {requests: {cpu: 250m, memory: 192Mi}, limits: {cpu: "1", memory: 512Mi}}
  - apiVersion: v1
    kind: Service
    metadata: {name: gaze}
    spec: {clusterIP: None, selector: {app: gaze}, ports: *ports}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: gaze}
    spec: {<<: *scaling, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gaze}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: gaze}
    spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: gaze}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: speaking}
    spec:
      selector: {matchLabels: {app: speaking}}
      strategy: *strategy
      template:
        metadata: {labels: {app: speaking, role: stage}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [stage, speaking]
              resources: *small
  - apiVersion: v1
    kind: Service
    metadata: {name: speaking}
    spec: {clusterIP: None, selector: {app: speaking}, ports: *ports}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: speaking}
    spec: {<<: *scaling, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: speaking}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: speaking}
    spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: speaking}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: drowsiness}
    spec:
      selector: {matchLabels: {app: drowsiness}}
      strategy: *strategy
      template:
        metadata: {labels: {app: drowsiness, role: stage}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [stage, drowsiness]
              resources: *small
  - apiVersion: v1
    kind: Service
    metadata: {name: drowsiness}
    spec: {clusterIP: None, selector: {app: drowsiness}, ports: *ports}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: drowsiness}
    spec: {<<: *scaling, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: drowsiness}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: drowsiness}
    spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: drowsiness}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: presence}
    spec:
      selector: {matchLabels: {app: presence}}
      strategy: *strategy
      template:
        metadata: {labels: {app: presence, role: stage}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [stage, presence]
              resources: *small
  - apiVersion: v1
    kind: Service
    metadata: {name: presence}
    spec: {clusterIP: None, selector: {app: presence}, ports: *ports}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: presence}
    spec: {<<: *scaling, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: presence}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: presence}
    spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: presence}}}
