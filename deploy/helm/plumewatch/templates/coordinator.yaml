{{- $labels := include "plumewatch.labels" (list . "coordinator") }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "plumewatch.pod" . | nindent 6 }}
      initContainers:
        - name: first-config
          image: {{ include "plumewatch.image" . }}
          command: [sh, -c, "test -e /var/lib/plumewatch/plant.yml || install -m 600 /etc/plumewatch/plant.yml /var/lib/plumewatch/"]
          {{- include "plumewatch.confined" . | nindent 10 }}
          volumeMounts: {{- include "plumewatch.mounts" . | nindent 12 }}
      containers:
        - name: coordinator
          image: {{ include "plumewatch.image" . }}
          envFrom: [{secretRef: {name: {{ include "plumewatch.secret" . }}}}]
          ports: [{name: web, containerPort: 8080}]
          # Not /readyz, which fails when no worker is left: the console must stay in reach to show that.
          {{- $probe := printf "{path: /healthz, port: web, scheme: %s}" (ternary "HTTPS" "HTTP" (ne .Values.tlsSecret "")) }}
          startupProbe: {httpGet: {{ $probe }}, periodSeconds: 2, failureThreshold: 150}
          readinessProbe: {httpGet: {{ $probe }}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {{ $probe }}, timeoutSeconds: 5}
          resources: {{ toJson .Values.coordinator.resources }}
          {{- include "plumewatch.confined" . | nindent 10 }}
          volumeMounts:
            {{- include "plumewatch.mounts" . | nindent 12 }}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /run/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- include "plumewatch.volumes" (list . "coordinator") | nindent 8 }}
        {{- with .Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
  {{- include "plumewatch.claim" .Values.coordinator.storage | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: {{ .Values.coordinator.serviceType }}
  {{- if ne .Values.coordinator.serviceType "ClusterIP" }}
  # Modbus's list of clients and the sign-in limits need the client's own address.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: web, port: 8080}
    {{- range $name, $port := .Values.coordinator.ports }}
    - {name: {{ $name }}, port: {{ $port }}}
    {{- end }}
