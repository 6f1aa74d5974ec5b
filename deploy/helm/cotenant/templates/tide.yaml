{{- if (.Values.tide).enabled }}
{{- $tide := .Values.tide }}
{{- $schedules := (.Values.config).schedules | default list }}
{{- $known := list }}
{{- range $schedules }}{{ with .name }}{{ $known = append $known (toString .) }}{{ end }}{{ end }}
{{- if not $tide.workloads }}
{{- fail "tide.workloads is empty; name a workload, or turn tide.enabled off" }}
{{- end }}
{{- $seen := dict }}
{{- range $index, $one := $tide.workloads }}
{{- $id := include "cotenant.workloadId" $one }}
{{- if hasKey $seen $id }}{{ fail (printf "tide.workloads[%d]: the %s is listed twice" $index $id) }}{{ end }}
{{- $_ := set $seen $id true }}
{{- range $window, $_ := $one.during }}
{{- if not (has $window $known) }}
{{- fail (printf "tide.workloads[%d].during: config.schedules has none named %s; its names are %v" $index $window $known) }}
{{- end }}
{{- end }}
{{- end }}
{{- $job := dict "root" . "name" (include "cotenant.tideName" .) "workloads" $tide.workloads "schedules" $schedules }}
{{- include "cotenant.tideParts" $job }}
---
# Not one job for each edge of a window: the daemon's own code says which are open, and any run makes up for a lost one.
apiVersion: batch/v1
kind: CronJob
metadata:
  namespace: {{ .Release.Namespace }}
  {{- include "cotenant.tideMetadata" $job | nindent 2 }}
spec:
  schedule: "*/{{ int $tide.everyMinutes }} * * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec: {{- include "cotenant.tideJob" $job | nindent 6 }}
{{- end }}
