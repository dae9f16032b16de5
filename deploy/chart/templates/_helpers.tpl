{{/* The labels of one component, which is the argument. */}}
{{- define "nodescout.labels" -}}
app.kubernetes.io/name: nodescout
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "nodescout.metadata" -}}
name: nodescout-{{ . }}
namespace: nodescout
labels:
  {{- include "nodescout.labels" . | nindent 2 }}
{{- end }}

{{- define "nodescout.image" -}}
image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "nodescout.pod" -}}
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What the agent's and the aggregator's containers share. */}}
{{- define "nodescout.daemon" -}}
{{ include "nodescout.image" . }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
ports:
  - {name: http, containerPort: 8080}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 30
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  timeoutSeconds: 5
{{- end }}

{{/* An account with a ClusterRole and a Role. Takes name, namespace, clusterRules and rules. */}}
{{- define "nodescout.rbac" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodescout.metadata" .name | nindent 2 }}
{{- range $kind, $rules := dict "ClusterRole" .clusterRules "Role" .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: nodescout-{{ $.name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.namespace | quote }}
  {{- end }}
rules:
  {{- $rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: nodescout-{{ $.name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.namespace | quote }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: nodescout-{{ $.name }}}
subjects:
  - {kind: ServiceAccount, name: nodescout-{{ $.name }}, namespace: nodescout}
{{- end }}
{{- end }}
