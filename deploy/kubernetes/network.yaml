# Nothing in or out, but for what follows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny}
spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
---
# Not coturn, or participants could reach cluster DNS through it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: dns}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [gateway, backup, prometheus, grafana]}]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]  # to any address, for node-local caches
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gateway}
spec:
  podSelector: {matchLabels: {app: gateway}}
  ingress:
    # The ingress controller's namespace, and any other that calls the API.
    - from: [{namespaceSelector: {matchLabels: {adheed-client: "true"}}}]
      ports: [{port: 8080}, {port: 8081}]
    - from: [{podSelector: {matchLabels: {app: prometheus}}}]
      ports: [{port: 8080}]
    - from: [{podSelector: {matchLabels: {app: coturn}}}]
      ports: [{port: 8080, protocol: UDP}]
  egress:
    - to: [{podSelector: {matchLabels: {role: stage}}}]
      ports: [{port: 7000}]
    - to: [{podSelector: {matchLabels: {app: redis}}}]
      ports: [{port: 6379}]
    # Webhooks.
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]}
      ports: [{protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: coturn}
spec:
  podSelector: {matchLabels: {app: coturn}}
  ingress:
    - ports: [{port: 3478, protocol: UDP}, {port: 3478, protocol: TCP}]
  egress:
    - to: [{podSelector: {matchLabels: {app: gateway}}}]
      ports: [{port: 8080, protocol: UDP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: stages}
spec:
  podSelector: {matchLabels: {role: stage}}
  ingress:
    - from: [{podSelector: {matchLabels: {app: gateway}}}]
      ports: [{port: 7000}]
    - from: [{podSelector: {matchLabels: {app: prometheus}}}]
      ports: [{port: 9100}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: redis}
spec:
  podSelector: {matchLabels: {app: redis}}
  ingress:
    - from: [{podSelector: {matchLabels: {app: gateway}}}, {podSelector: {matchLabels: {app: backup}}}]
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: backup}
spec:
  podSelector: {matchLabels: {app: backup}}
  egress:
    - to: [{podSelector: {matchLabels: {app: redis}}}]
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: prometheus}
spec:
  podSelector: {matchLabels: {app: prometheus}}
  ingress:
    - from: [{podSelector: {matchLabels: {app: grafana}}}]
      ports: [{port: 9090}]
  egress:
    - to: [{podSelector: {matchLabels: {app: gateway}}}]
      ports: [{port: 8080}]
    - to: [{podSelector: {matchLabels: {role: stage}}}]
      ports: [{port: 9100}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: grafana}
spec:
  podSelector: {matchLabels: {app: grafana}}
  egress:
    - to: [{podSelector: {matchLabels: {app: prometheus}}}]
      ports: [{port: 9090}]
