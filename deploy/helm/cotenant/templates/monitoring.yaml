{{- $name := include "cotenant.name" . -}}
{{- $labels := include "cotenant.labels" . | fromYaml -}}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge dict .Values.podMonitor.labels $labels | toJson }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "cotenant.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      # A node's series then carry its name, and go on through an upgrade.
      relabelings:
        - { action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance }
        - { action: labeldrop, regex: pod }
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ merge dict .Values.prometheusRule.labels $labels | toJson }}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace "docs/runbooks.md" .Values.prometheusRule.runbookUrl | fromYaml }}
{{- $recording := .Files.Get "files/recording.yaml" | fromYaml }}
spec:
  groups: {{- concat $alerts.groups $recording.groups | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboards
  namespace: {{ .Release.Namespace }}
  labels: {{ merge dict .Values.dashboards.labels $labels | toJson }}
data:
  cotenant-fleet.json: {{ .Files.Get "files/fleet.json" | toJson }}
  cotenant-harvest.json: {{ .Files.Get "files/harvest.json" | toJson }}
  cotenant-node.json: {{ .Files.Get "files/node.json" | toJson }}
{{- end }}
