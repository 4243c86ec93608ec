apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus}
spec:
  selector: {matchLabels: {app: prometheus}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: prometheus}}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: prometheus
          image: prom/prometheus:v3.5.0
          command: [prometheus]
          args:
            - --config.file=/etc/prometheus/prometheus.yaml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.size=8GB
            - --web.listen-address=0.0.0.0:9090
          startupProbe: {httpGet: {path: /-/ready, port: 9090}, periodSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /-/healthy, port: 9090}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /-/ready, port: 9090}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "1", memory: 1Gi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/prometheus}
            - {name: data, mountPath: /prometheus}
      volumes:
        - {name: config, configMap: {name: prometheus}}
        - {name: data, persistentVolumeClaim: {claimName: prometheus}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: prometheus}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec: {selector: {app: prometheus}, ports: [{name: http, port: 9090}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana}
spec:
  selector: {matchLabels: {app: grafana}}
  template:
    metadata: {labels: {app: grafana}}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 472
        runAsGroup: 472
        fsGroup: 472
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: grafana
          image: grafana/grafana:12.2.0
          env:
            - {name: GF_SECURITY_ADMIN_PASSWORD, valueFrom: {secretKeyRef: {name: adheed, key: GRAFANA_PASSWORD}}}
          startupProbe: {httpGet: {path: /api/health, port: 3000}, periodSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /api/health, port: 3000}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /api/health, port: 3000}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "1", memory: 512Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/grafana}
            - {name: data, mountPath: /var/lib/grafana}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: grafana
            items:
              - {key: grafana.ini, path: grafana.ini}
              - {key: datasource.yaml, path: provisioning/datasources/adheed.yaml}
              - {key: provider.yaml, path: provisioning/dashboards/adheed.yaml}
              - {key: dashboard.json, path: dashboards/adheed.json}
        - {name: data, emptyDir: {}}  # All that it shows is provisioned.
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: grafana}
spec: {selector: {app: grafana}, ports: [{name: http, port: 3000}]}
