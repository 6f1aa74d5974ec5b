{{- /* A CronJob's name may have 52 characters. */ -}}
{{- define "cotenant.tideName" -}}
{{- include "cotenant.name" . | trunc 47 | trimSuffix "-" }}-tide
{{- end }}

{{- define "cotenant.workloadId" -}}
{{- .kind | default "Deployment" }} {{ .namespace }}/{{ .name -}}
{{- end }}

{{- /* The next three take a dict: root, name, workloads, and for a job that restores them, the hook. */ -}}
{{- define "cotenant.tideMetadata" -}}
name: {{ .name }}
labels: {{- include "cotenant.labels" .root | nindent 2 }}
{{- with .hook }}
annotations:
  helm.sh/hook: {{ . }}
  helm.sh/hook-weight: {{ $.weight | default 0 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}

{{- /* Its account, rights and files. */ -}}
{{- define "cotenant.tideParts" -}}
{{- $home := .root.Release.Namespace }}
{{- $metadata := include "cotenant.tideMetadata" . }}
{{- $rules := dict }}
{{- range .workloads }}
{{- /* Only a list shows whether a workload has an HPA, and a list cannot be narrowed by name. */}}
{{- $own := get $rules .namespace | default (list (dict "apiGroups" (list "autoscaling") "resources" (list "horizontalpodautoscalers") "verbs" (list "list"))) }}
{{- $own = append $own (dict "apiGroups" (list "autoscaling") "resources" (list "horizontalpodautoscalers") "resourceNames" (list (.hpa | default .name)) "verbs" (list "patch")) }}
{{- if not .hpa }}
{{- $own = append $own (dict "apiGroups" (list "apps") "resources" (list (printf "%ss" (.kind | default "Deployment" | lower))) "resourceNames" (list .name) "verbs" (list "get" "patch")) }}
{{- end }}
{{- $_ := set $rules .namespace $own }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ $home }}
  {{- $metadata | nindent 2 }}
{{- range $namespace, $own := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ quote $namespace }}
  {{- $metadata | nindent 2 }}
rules: {{- toYaml $own | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ quote $namespace }}
  {{- $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $.name }} }
subjects: [{ kind: ServiceAccount, name: {{ $.name }}, namespace: {{ $home }} }]
{{- end }}
{{- if and .root.Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .root.Capabilities.KubeVersion.Version) }}
---
# RBAC cannot name a field, and whoever can change a pod template can run anything in its namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- $metadata | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments, statefulsets] }
      - { apiGroups: [autoscaling], apiVersions: [v2], operations: [UPDATE], resources: [horizontalpodautoscalers] }
  matchConditions:
    - name: is-tide
      expression: request.userInfo.username == 'system:serviceaccount:{{ $home }}:{{ .name }}'
  variables:
    - name: changes
      expression: >-
        [[dyn(object.spec), dyn(oldObject.spec)],
        [dyn(object.metadata.?annotations.orValue({})), dyn(oldObject.metadata.?annotations.orValue({}))]]
  validations:
    - expression: >-
        object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.changes.all(pair, pair.all(side, side.all(key,
        key in ['replicas', 'minReplicas', 'cotenant.dev/tide-original'] || pair[0][?key] == pair[1][?key])))
      message: the tide may change only the number of replicas, and its own annotation
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- $metadata | nindent 2 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ $home }}
  {{- $metadata | nindent 2 }}
data:
  config.yaml: |
    {{- dict "schedules" (.schedules | default list) | toYaml | nindent 4 }}
  workloads.yaml: |
    {{- pick . "workloads" | toYaml | nindent 4 }}
{{- end }}

{{- /* The spec of its Job. */ -}}
{{- define "cotenant.tideJob" -}}
{{- $values := .root.Values -}}
backoffLimit: 1
# A job that is stuck would hold up all the others.
activeDeadlineSeconds: 180
template:
  metadata:
    labels:
      {{- include "cotenant.labels" .root | nindent 6 }}
      app.kubernetes.io/component: tide
  spec:
    serviceAccountName: {{ .name }}
    restartPolicy: Never
    {{- /* An uninstall has deleted the class by the time of its hook. */}}
    priorityClassName: {{ empty .hook | ternary (include "cotenant.onlineClass" .root) "" | quote }}
    imagePullSecrets: {{ toJson $values.image.pullSecrets }}
    nodeSelector: { kubernetes.io/os: linux }
    tolerations: {{ toJson ($values.tide).tolerations }}
    containers:
      - name: tide
        {{- include "cotenant.image" .root | nindent 8 }}
        args: [tide, /run/tide/workloads.yaml, --config, /run/tide/config.yaml{{ if .hook }}, --restore{{ end }}]
        env: {{ toJson $values.extraEnv }}
        resources: { requests: { cpu: 10m, memory: 96Mi } }
        securityContext:
          runAsNonRoot: true
          runAsUser: 65534
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: { drop: [ALL] }
        volumeMounts: [{ name: config, mountPath: /run/tide, readOnly: true }]
    volumes: [{ name: config, configMap: { name: {{ .name }} } }]
{{- end }}
