apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: 17 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 7200
      template:
        metadata: {labels: {app: backup}}
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: adheed
              command: [sh, -ec]
              # Backups hold people who are erased later, so they are kept for 14 days only.
              args:
                - |
                  adheed backup /backups/adheed-$$(date -u +%Y%m%dT%H%M%S).zip
                  find /backups -maxdepth 1 -name '*adheed-*.zip*' -mtime +13 -delete
              env:
                - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: adheed, key: REDIS_PASSWORD}}}
                - {name: ADHEED_STORE, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
                - {name: ADHEED_DATA, value: /tmp/data}
                - {name: ADHEED_MEDIA, value: /media}
              resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {cpu: "1", memory: 1Gi}}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: media, mountPath: /media}
                - {name: backups, mountPath: /backups}
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: media, persistentVolumeClaim: {claimName: media}}
            - {name: backups, persistentVolumeClaim: {claimName: backups}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: backups}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
