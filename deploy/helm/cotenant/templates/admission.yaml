{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.32.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := include "cotenant.name" . }}
{{- $account := printf "serviceaccount:%s:%s" .Release.Namespace $name }}
{{ .Files.Get "files/admission.yaml" | replace "serviceaccount:cotenant:cotenant" $account | replace "ame: cotenant\n" (printf "ame: %s\n" $name) }}
{{- end }}
