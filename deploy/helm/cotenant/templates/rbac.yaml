{{- $name := include "cotenant.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
{{- range splitList "\n---\n" (.Files.Get "files/rbac.yaml") }}
{{- with (fromYaml .).rules }}
rules: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects: [{ kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }} }]
{{- /* The daemon reads its DaemonSet to tell an upgrade from a stop. Only the uninstall's job may delete it. */ -}}
{{- range $account, $verbs := dict $name (list "get") (printf "%s-retire" $name) (list "get" "delete") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "cotenant.labels" $ | nindent 4 }}
rules: [{ apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ $name }}], verbs: {{ toJson $verbs }} }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "cotenant.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }} }
subjects: [{ kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace }} }]
{{- end }}
