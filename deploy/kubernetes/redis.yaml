# No disruption budget: with one replica it could only block a node's drain. Gateways buffer while it moves.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  serviceName: redis
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      terminationGracePeriodSeconds: 60
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.2-alpine
          command: [redis-server]
          args: [/etc/redis/redis.conf, --dir, /data, --requirepass, $(REDISCLI_AUTH)]
          env:
            - {name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: adheed, key: REDIS_PASSWORD}}}
          startupProbe: {tcpSocket: {port: 6379}, periodSeconds: 2, failureThreshold: 30}
          livenessProbe: {tcpSocket: {port: 6379}, timeoutSeconds: 5}
          # The port opens before the data is loaded.
          readinessProbe:
            exec: {command: [sh, -c, redis-cli -h 127.0.0.1 ping | grep -q PONG]}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {requests: {cpu: 500m, memory: 4Gi}, limits: {cpu: "2", memory: 4Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/redis}
            - {name: data, mountPath: /data}
      volumes: [{name: config, configMap: {name: redis}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec: {selector: {app: redis}, ports: [{name: redis, port: 6379}]}
