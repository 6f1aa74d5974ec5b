{{- $name := include "cotenant.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-retire
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
---
# Helm would delete the daemons' rights with them, before they could take their marks off the Nodes.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-retire
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "cotenant.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}-retire
      restartPolicy: Never
      # So that it reaches the API server wherever the daemons do.
      hostNetwork: true
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: { kubernetes.io/os: linux }
      tolerations: {{ toJson .Values.uninstallTolerations }}
      containers:
        - name: retire
          {{- include "cotenant.image" . | nindent 10 }}
          args: [retire, {{ .Release.Namespace }}/{{ $name }}]
          env: {{ toJson .Values.extraEnv }}
          resources: { requests: { cpu: 10m, memory: 96Mi } }
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
