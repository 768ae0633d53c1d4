{{- define "plumewatch.labels" -}}
app.kubernetes.io/name: plumewatch
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "plumewatch.image" -}}
{{ required "Set image.repository to where you pushed the images." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "plumewatch.secret" -}}
{{ required "Set secret to the name of a Secret with the key REDIS_PASSWORD." .Values.secret | quote }}
{{- end }}

{{- define "plumewatch.redisPassword" -}}
- name: REDIS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ include "plumewatch.secret" . }}, key: REDIS_PASSWORD}
{{- end }}

{{- define "plumewatch.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: 40
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "plumewatch.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "plumewatch.mounts" -}}
- {name: data, mountPath: /var/lib/plumewatch}
- {name: config, mountPath: /etc/plumewatch, readOnly: true}
- {name: tmp, mountPath: /tmp}
{{- if .Values.redis.caSecret }}
- {name: redis-ca, mountPath: /run/redis-ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "plumewatch.volumes" -}}
{{- $root := index . 0 -}}
- name: config
  secret:
    secretName: {{ $root.Release.Name }}-config
    items: [{key: {{ index . 1 }}.yml, path: plant.yml}]
- {name: tmp, emptyDir: {}}
{{- with $root.Values.redis.caSecret }}
- {name: redis-ca, secret: {secretName: {{ quote . }}}}
{{- end }}
{{- end }}

{{- define "plumewatch.claim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ quote . }}}}
{{- end }}
