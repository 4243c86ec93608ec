# kubectl apply -k deploy. It is here because kustomize reads no file above its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: adheed

images:
  - {name: adheed, newName: registry.example/adheed, newTag: 0.1.0}

configMapGenerator:
  - name: site
    literals:
      - SITE_HOST=adheed.example  # points to the ingress controller
      - TURN_HOST=turn.adheed.example  # points to coturn's load balancer
      - POD_ADDRESSES=10.244.0.0-10.244.255.255  # the cluster's pod network, first to last
  - {name: redis, files: [redis.conf]}
  - {name: coturn, files: [turnserver.conf]}
  - {name: prometheus, files: [prometheus/prometheus.yaml, prometheus/alerts.yaml]}
  - name: grafana
    files: [grafana/grafana.ini, grafana/datasource.yaml, grafana/provider.yaml, grafana/dashboard.json]

resources:
  - kubernetes/namespace.yaml
  - kubernetes/gateway.yaml
  - kubernetes/stages.yaml
  - kubernetes/redis.yaml
  - kubernetes/coturn.yaml
  - kubernetes/backup.yaml
  - kubernetes/monitoring.yaml
  - kubernetes/network.yaml

replacements:
  - source: {kind: ConfigMap, name: site, fieldPath: data.SITE_HOST}
    targets:
      - select: {kind: Ingress}
        fieldPaths: [spec.rules.0.host, spec.tls.0.hosts.0]
