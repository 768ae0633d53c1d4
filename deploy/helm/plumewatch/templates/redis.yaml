{{- if not .Values.redis.url }}
{{- $labels := include "plumewatch.labels" (list . "redis") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-redis
spec:
  # Two at once would split the workers between them.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "plumewatch.pod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image }}
          command: [redis-server, --save, "", --requirepass, $(REDIS_PASSWORD)]
          env: {{- include "plumewatch.redisPassword" . | nindent 12 }}
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: 6379}}
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          {{- include "plumewatch.confined" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-redis
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: redis, port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-redis
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: plumewatch
              app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
