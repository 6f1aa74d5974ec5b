{{- if and .Values.hadoopConf.hostPath .Values.hadoopConf.configMap }}
{{- fail "set hadoopConf.hostPath or hadoopConf.configMap, not both" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cotenant.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "cotenant.config" . | nindent 4 }}
