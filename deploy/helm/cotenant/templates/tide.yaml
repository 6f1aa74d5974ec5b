{{- if (.Values.tide).enabled }}
{{- $tide := .Values.tide }}
{{- /* A CronJob's name may have 52 characters. */}}
{{- $name := printf "%s-tide" (include "cotenant.name" . | trunc 47 | trimSuffix "-") }}
{{- $schedules := (.Values.config).schedules | default list }}
{{- $known := list }}
{{- range $schedules }}{{ with .name }}{{ $known = append $known (toString .) }}{{ end }}{{ end }}
{{- if not $tide.workloads }}
{{- fail "tide.workloads is empty; name a workload, or turn tide.enabled off" }}
{{- end }}
{{- $rules := dict }}
{{- $seen := dict }}
{{- range $index, $one := $tide.workloads }}
{{- $kind := $one.kind | default "Deployment" }}
{{- $id := printf "%s %s/%s" $kind $one.namespace $one.name }}
{{- if hasKey $seen $id }}{{ fail (printf "tide.workloads[%d]: the %s is listed twice" $index $id) }}{{ end }}
{{- $_ := set $seen $id true }}
{{- range $window, $_ := $one.during }}
{{- if not (has $window $known) }}
{{- fail (printf "tide.workloads[%d].during: config.schedules has none named %s; its names are %v" $index $window $known) }}
{{- end }}
{{- end }}
{{- /* Only a list shows whether a workload has an HPA, and a list cannot be narrowed by name. */}}
{{- $own := get $rules $one.namespace | default (list (dict "apiGroups" (list "autoscaling") "resources" (list "horizontalpodautoscalers") "verbs" (list "list"))) }}
{{- $own = append $own (dict "apiGroups" (list "autoscaling") "resources" (list "horizontalpodautoscalers") "resourceNames" (list ($one.hpa | default $one.name)) "verbs" (list "patch")) }}
{{- if not $one.hpa }}
{{- $own = append $own (dict "apiGroups" (list "apps") "resources" (list (printf "%ss/scale" (lower $kind))) "resourceNames" (list $one.name) "verbs" (list "get" "patch")) }}
{{- end }}
{{- $_ = set $rules $one.namespace $own }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
{{- range $namespace, $own := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "cotenant.labels" $ | nindent 4 }}
rules: {{- toYaml $own | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "cotenant.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects: [{ kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }} }]
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- dict "schedules" $schedules | toYaml | nindent 4 }}
  workloads.yaml: |
    {{- pick $tide "delay" "workloads" | toYaml | nindent 4 }}
---
# Not one job for each edge of a window: the daemon's own code says which are open, and any run makes up for a lost one.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
spec:
  schedule: "*/{{ int $tide.everyMinutes }} * * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 1
      # A job that is stuck would hold up all the others.
      activeDeadlineSeconds: 180
      template:
        metadata:
          labels:
            {{- include "cotenant.labels" . | nindent 12 }}
            app.kubernetes.io/component: tide
        spec:
          serviceAccountName: {{ $name }}
          restartPolicy: Never
          priorityClassName: {{ include "cotenant.onlineClass" . | quote }}
          imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
          nodeSelector: { kubernetes.io/os: linux }
          tolerations: {{ toJson $tide.tolerations }}
          containers:
            - name: tide
              {{- include "cotenant.image" . | nindent 14 }}
              args: [tide, /run/tide/workloads.yaml, --config, /run/tide/config.yaml]
              env: {{ toJson .Values.extraEnv }}
              resources: { requests: { cpu: 10m, memory: 96Mi } }
              securityContext:
                runAsNonRoot: true
                runAsUser: 65534
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts: [{ name: config, mountPath: /run/tide, readOnly: true }]
          volumes: [{ name: config, configMap: { name: {{ $name }} } }]
{{- end }}
