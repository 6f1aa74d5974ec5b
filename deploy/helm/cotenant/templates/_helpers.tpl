{{- define "cotenant.name" -}}
{{- contains "cotenant" .Release.Name | ternary .Release.Name (printf "%s-cotenant" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "cotenant.selector" -}}
app.kubernetes.io/name: cotenant
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: daemon
{{- end }}

{{- define "cotenant.labels" -}}
app.kubernetes.io/name: cotenant
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "cotenant.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "cotenant.config" -}}
{{- $own := dict "mode" .Values.mode "listen" (printf ":%d" (int .Values.port)) "stateDir" "/var/lib/cotenant" -}}
{{- $_ := set $own "kubernetes" (dict "daemonSet" (printf "%s/%s" .Release.Namespace (include "cotenant.name" .))) -}}
{{- /* Through the host's first process, since a mount of a file that is not there would make a directory of that name. */ -}}
{{- $_ = set $own "memory" (dict "kubeletConfig" "/proc/1/root/var/lib/kubelet/config.yaml") -}}
{{- $_ = set $own "cpuset" (dict "kubeletState" "/proc/1/root/var/lib/kubelet/cpu_manager_state") -}}
{{- if or .Values.hadoopConf.hostPath .Values.hadoopConf.configMap -}}
{{- $_ = set $own "yarn" (dict "confDir" (include "cotenant.hadoopConf" .)) -}}
{{- end -}}
{{- if (.Values.nodeManager).enabled -}}
{{- $_ = set $own.kubernetes "nodeManagerNamespace" .Release.Namespace -}}
{{- $own = mustMerge $own (dict "yarn" (dict "adoptFromPod" true)) -}}
{{- end -}}
{{- $all := mustMergeOverwrite $own (deepCopy (.Values.config | default dict)) -}}
{{- if (.Values.priorityClasses).enabled -}}
{{- range $class, $made := dict "online" .Values.priorityClasses.online "training" .Values.priorityClasses.offline -}}
{{- $given := dig "classes" $class "priorityClasses" list $all | default list -}}
{{- $names := append (kindIs "string" $given | ternary (list $given) $given) $made.name | uniq -}}
{{- $all = mustMergeOverwrite $all (dict "classes" (dict $class (dict "priorityClasses" $names))) -}}
{{- end -}}
{{- end -}}
{{- if and (.Values.tide).enabled $all.schedules -}}
{{- $_ = set $all "schedules" (concat $all.schedules (include "cotenant.leads" . | fromYamlArray)) -}}
{{- end -}}
{{- toYaml $all -}}
{{- end }}

{{- /* For the chart's own helpers, which online pods must not preempt. Empty without the classes. */ -}}
{{- define "cotenant.onlineClass" -}}
{{- if (.Values.priorityClasses).enabled }}{{ .Values.priorityClasses.online.name }}{{ end -}}
{{- end }}

{{- /* At its own path, so that absolute includes within it still work. */ -}}
{{- define "cotenant.hadoopConf" -}}
{{- .Values.hadoopConf.hostPath | default "/etc/hadoop/conf" -}}
{{- end }}
