{{- with .Values.aggregator }}
{{- if .enabled }}
{{- if and .hubSecret (not (and .clusterId .continuum)) }}
{{- fail "aggregator.hubSecret needs aggregator.clusterId and aggregator.continuum" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodescout.metadata" "aggregator" | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodescout.labels" "aggregator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nodescout.labels" "aggregator" | nindent 8 }}
    spec:
      {{- include "nodescout.pod" $ | nindent 6 }}
      serviceAccountName: nodescout-aggregator
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      containers:
        - name: aggregator
          {{- include "nodescout.daemon" $ | nindent 10 }}
          args:
            - aggregator
            - --namespace={{ $.Values.resourceNamespace }}
            - --listen=:8080
            {{- with .clusterId }}
            - --cluster-id={{ . }}
            {{- end }}
            {{- with .continuum }}
            - --continuum={{ . }}
            {{- end }}
            {{- if .hubSecret }}
            - --hub-kubeconfig=/hub/kubeconfig
            {{- end }}
          resources: {{ toJson .resources }}
      {{- with .hubSecret }}
          volumeMounts:
            - {name: hub, mountPath: /hub, readOnly: true}
      volumes:
        - {name: hub, secret: {secretName: {{ quote . }}}}
      {{- end }}
{{- end }}
{{- end }}
