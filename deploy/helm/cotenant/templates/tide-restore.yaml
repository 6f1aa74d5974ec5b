{{- /* Each runs once the CronJob has lost its rights to these workloads, so that no late run can scale them again. */}}
{{- $name := include "cotenant.tideName" . }}
{{- $listed := list }}
{{- if (.Values.tide).enabled }}{{ $listed = .Values.tide.workloads }}{{ end }}
{{- $ids := list }}
{{- range $listed }}{{ $ids = append $ids (include "cotenant.workloadId" .) }}{{ end }}
{{- $dropped := list }}
{{- if .Release.IsUpgrade }}
{{- range (lookup "v1" "ConfigMap" .Release.Namespace $name | dig "data" "workloads.yaml" "" | fromYaml).workloads }}
{{- /* A namespace that has been deleted has lost the Role, and could not take another. */}}
{{- if and (not (has (include "cotenant.workloadId" .) $ids)) (lookup "rbac.authorization.k8s.io/v1" "Role" .namespace $name) }}
{{- $dropped = append $dropped . }}
{{- end }}
{{- end }}
{{- end }}
{{- range list (dict "hook" "post-delete" "name" (print $name "-restore") "workloads" $listed) (dict "hook" "post-upgrade" "name" (print $name "-dropped") "workloads" $dropped) }}
{{- if .workloads }}
{{- $job := set . "root" $ }}
{{- include "cotenant.tideParts" $job }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ $.Release.Namespace }}
  {{- include "cotenant.tideMetadata" (set $job "weight" 1) | nindent 2 }}
spec: {{- include "cotenant.tideJob" $job | nindent 2 }}
{{- end }}
{{- end }}
