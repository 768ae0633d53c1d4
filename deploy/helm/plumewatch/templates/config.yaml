{{- $cluster := dict "url" (.Values.redis.url | default (printf "redis://%s-redis:6379" .Release.Name)) "password_env" "REDIS_PASSWORD" }}
{{- if .Values.redis.caSecret }}{{ $_ := set $cluster "ca_file" "/run/redis-ca/ca.crt" }}{{ end }}
{{- $both := dict "data_dir" "/var/lib/plumewatch/data" "cluster" $cluster }}
{{- $own := dict "listen" "0.0.0.0:8080" }}
{{- if .Values.tlsSecret }}{{ $_ := set $own "tls" (dict "certificate" "/run/tls/tls.crt" "key" "/run/tls/tls.key") }}{{ end }}
{{- $backend := dict "backend" (ternary "torch-cuda" "onnx-cpu" .Values.workers.gpu) }}
# A Secret, since a camera's address can hold its password.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-config
stringData:
  coordinator.yml: {{ mergeOverwrite (deepCopy .Values.config) $both $own | toYaml | quote }}
  worker.yml: {{ mergeOverwrite $backend .Values.workers.config $both | toYaml | quote }}
