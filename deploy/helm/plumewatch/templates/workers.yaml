{{- $labels := include "plumewatch.labels" (list . "worker") }}
{{- $gpu := ternary (dict "limits" (dict "nvidia.com/gpu" 1)) (dict) .Values.workers.gpu }}
# A StatefulSet, so that a worker comes back with its name, and with what it had not yet sent.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-worker
spec:
  replicas: {{ .Values.workers.replicas }}
  serviceName: {{ .Release.Name }}-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/config: {{ list .Values.workers.config .Values.redis | toJson | sha256sum | quote }}
    spec:
      {{- include "plumewatch.pod" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.workers.nodeSelector }}
      tolerations: {{ toJson .Values.workers.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      containers:
        - name: worker
          image: {{ include "plumewatch.image" . }}{{ ternary "-gpu" "" .Values.workers.gpu }}
          args: [worker, /etc/plumewatch/plant.yml, --probes, "0.0.0.0:8081", --log-format, json]
          env: {{- include "plumewatch.redisPassword" . | nindent 12 }}
          ports: [{name: probes, containerPort: 8081}]
          # A GPU back end can take minutes to start.
          startupProbe: {httpGet: {path: /healthz, port: probes}, periodSeconds: 5, failureThreshold: 360}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: probes}, timeoutSeconds: 5, failureThreshold: 18}
          resources: {{ merge $gpu .Values.workers.resources | toJson }}
          {{- include "plumewatch.confined" . | nindent 10 }}
          volumeMounts:
            {{- include "plumewatch.mounts" . | nindent 12 }}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        {{- include "plumewatch.volumes" (list . "worker") | nindent 8 }}
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
  {{- include "plumewatch.claim" .Values.workers.storage | nindent 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
