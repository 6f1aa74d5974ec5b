{{- if (.Values.priorityClasses).enabled }}
{{- $online := .Values.priorityClasses.online }}
{{- $offline := .Values.priorityClasses.offline }}
{{- if le (int $online.value) (int $offline.value) }}
{{- fail "priorityClasses.online.value must be greater than priorityClasses.offline.value" }}
{{- end }}
{{- if eq $online.name $offline.name }}
{{- fail "priorityClasses.online.name and priorityClasses.offline.name must differ" }}
{{- end }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote $online.name }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
value: {{ int $online.value }}
description: Services. They take the place of offline pods when there is no room.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote $offline.name }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
value: {{ int $offline.value }}
# Its value is over that of a pod with no class.
preemptionPolicy: Never
description: Training and batch work. It waits for room, and shares the batch pool with YARN.
{{- end }}
