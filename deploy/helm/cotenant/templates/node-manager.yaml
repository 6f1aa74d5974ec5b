{{- if (.Values.nodeManager).enabled }}
{{- $own := .Values.nodeManager }}
{{- if not $own.image }}
{{- fail "nodeManager.image is empty; name an image that has Hadoop" }}
{{- end }}
{{- if not (or .Values.hadoopConf.hostPath .Values.hadoopConf.configMap) }}
{{- fail "nodeManager needs hadoopConf.hostPath or hadoopConf.configMap" }}
{{- end }}
{{- $name := printf "%s-node-manager" (include "cotenant.name" .) }}
{{- $config := include "cotenant.config" . | fromYaml }}
{{- $namespace := $config.kubernetes.nodeManagerNamespace | default .Release.Namespace }}
{{- $escortConfig := dict "stateDir" "/run/escort/state" "yarn" $config.yarn | toYaml }}
{{- $selector := set (include "cotenant.selector" . | fromYaml) "app.kubernetes.io/component" "node-manager" }}
{{- $hadoopConf := include "cotenant.hadoopConf" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
rules: [{ apiGroups: [""], resources: [pods/status], verbs: [patch] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects: [{ kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }} }]
{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.32.0-0" .Capabilities.KubeVersion.Version) }}
---
# RBAC cannot name a DaemonSet's pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules: [{ apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status] }]
  matchConditions:
    - name: is-escort
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:{{ $name }}'
  validations:
    - expression: object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])
      message: an escort may write only to its own pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- $escortConfig | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "cotenant.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  updateStrategy: {{ toJson $own.updateStrategy }}
  template:
    metadata:
      labels: {{ toJson $selector }}
      annotations:
        # Only what the escort logs in with, so that tuning the daemon restarts no NodeManager.
        checksum/config: {{ pick $config.yarn "resourceManagers" "nodeManager" "adminAddresses" "user" "kerberos" "tls" | toYaml | sha256sum }}
        kubectl.kubernetes.io/default-container: node-manager
    spec:
      serviceAccountName: {{ $name }}
      # Jobs run in the NodeManager's container, so only the escort has the token.
      automountServiceAccountToken: false
      # So that the node keeps its id, and the rest of the cluster can reach it.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      # After the drain, the NodeManager needs time to take its leave of the ResourceManager.
      terminationGracePeriodSeconds: {{ add $own.drainSeconds 30 }}
      priorityClassName: {{ $own.priorityClassName | default (include "cotenant.onlineClass" .) | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ $own.nodeSelector | default (dict "cotenant.dev/node-manager" "true") | toJson }}
      tolerations: {{ toJson $own.tolerations }}
      containers:
        - name: node-manager
          image: {{ quote $own.image }}
          imagePullPolicy: {{ $own.pullPolicy }}
          command: {{ toJson $own.command }}
          env: {{ prepend ($own.env | default list) (dict "name" "HADOOP_CONF_DIR" "value" $hadoopConf) | toJson }}
          readinessProbe:
            tcpSocket: { port: {{ int $own.webPort }} }
          lifecycle:
            preStop:
              exec:
                command:
                  - sh
                  - -c
                  - left={{ int $own.drainSeconds }}; while [ -e /run/escort/state/escorting ] && [ $left -gt 0 ]; do sleep 1; left=$((left - 1)); done
          resources: {{ toJson $own.resources }}
          securityContext: {{ toJson $own.securityContext }}
          volumeMounts:
            - { name: hadoop, mountPath: {{ quote $hadoopConf }}, readOnly: true }
            - { name: escort-state, mountPath: /run/escort/state, readOnly: true }
            {{- with $own.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        - name: escort
          {{- include "cotenant.image" . | nindent 10 }}
          args: [escort, "{{ $namespace }}/$(POD_NAME)", --config, /run/escort/config/config.yaml]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources: { requests: { cpu: 10m, memory: 96Mi } }
          # Root, with only the power to read a keytab or key that belongs to Hadoop's user.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [DAC_OVERRIDE] }
          volumeMounts:
            - { name: hadoop, mountPath: {{ quote $hadoopConf }}, readOnly: true }
            - { name: escort-state, mountPath: /run/escort/state }
            - { name: escort-config, mountPath: /run/escort/config, readOnly: true }
            - { name: escort-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true }
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with .Values.hadoopConf.hostPath }}
        - { name: hadoop, hostPath: { path: {{ quote . }}, type: Directory } }
        {{- end }}
        {{- with .Values.hadoopConf.configMap }}
        - { name: hadoop, configMap: { name: {{ quote . }} } }
        {{- end }}
        - { name: escort-state, emptyDir: {} }
        - { name: escort-config, configMap: { name: {{ $name }} } }
        - name: escort-token
          projected:
            sources:
              - serviceAccountToken: { path: token }
              - configMap: { name: kube-root-ca.crt }
        {{- with concat (.Values.extraVolumes | default list) ($own.volumes | default list) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
