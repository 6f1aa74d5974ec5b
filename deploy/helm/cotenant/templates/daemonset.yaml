apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "cotenant.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cotenant.selector" . | nindent 6 }}
  updateStrategy: {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels: {{- merge (include "cotenant.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "cotenant.config" . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "cotenant.name" . }}
      # For the NodeManager's port, and its containers' processes.
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      terminationGracePeriodSeconds: 60
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: cotenant
          {{- include "cotenant.image" . | nindent 10 }}
          args: [run]
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: {{ .Values.port }} }
          startupProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            # A daemon that hangs will not answer SIGTERM either.
            terminationGracePeriodSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: config, mountPath: /etc/cotenant, readOnly: true }
            - { name: cgroups, mountPath: /host/cgroup }
            - { name: state, mountPath: /var/lib/cotenant }
            - { name: run, mountPath: /run/cotenant }
            {{- if or .Values.hadoopConf.hostPath .Values.hadoopConf.configMap }}
            - { name: hadoop, mountPath: {{ include "cotenant.hadoopConf" . | quote }}, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - { name: config, configMap: { name: {{ include "cotenant.name" . }} } }
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup, type: Directory } }
        - { name: state, hostPath: { path: {{ .Values.stateDir | quote }}, type: DirectoryOrCreate } }
        - { name: run, hostPath: { path: /run/cotenant, type: DirectoryOrCreate } }
        {{- with .Values.hadoopConf.hostPath }}
        - { name: hadoop, hostPath: { path: {{ quote . }}, type: Directory } }
        {{- end }}
        {{- with .Values.hadoopConf.configMap }}
        - { name: hadoop, configMap: { name: {{ quote . }} } }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
