{{- $policy := dict "publish" (dict "allowedPrefixes" .Values.allowedPrefixes "enableTaints" .Values.enableTaints) }}
{{- $config := mergeOverwrite (deepCopy .Values.agent.config) $policy | toYaml }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodescout.metadata" "agent" | nindent 2 }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodescout.metadata" "agent" | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodescout.labels" "agent" | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "nodescout.labels" "agent" | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $config | quote }}
    spec:
      {{- include "nodescout.pod" . | nindent 6 }}
      serviceAccountName: nodescout-agent
      priorityClassName: {{ .Values.agent.priorityClassName | quote }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      containers:
        - name: agent
          {{- include "nodescout.daemon" . | nindent 10 }}
          args:
            - agent
            - --host-root=/host
            - --device-answers=/run/nodescout/devices.json
            - --namespace={{ .Values.resourceNamespace }}
            - --listen=:8080
            {{- range .Values.agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources: {{ toJson .Values.agent.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/nodescout, readOnly: true}
            - {name: answers, mountPath: /run/nodescout, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: os-release, mountPath: /host/etc/os-release, readOnly: true}
            - {name: drop-ins, mountPath: /host/etc/kubernetes/node-feature-discovery, readOnly: true}
            - {name: boot, mountPath: /host/boot, readOnly: true}
            - {name: lib, mountPath: /host/lib, readOnly: true}
            - {name: usr-lib, mountPath: /host/usr/lib, readOnly: true}
      volumes:
        - {name: config, configMap: {name: nodescout-agent}}
        - {name: answers, hostPath: {path: /run/nodescout, type: DirectoryOrCreate}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: proc, hostPath: {path: /proc}}
        # Not all of /etc, where some distributions leave an administrator's kubeconfig readable.
        - {name: os-release, hostPath: {path: /etc/os-release}}
        - {name: drop-ins, hostPath: {path: /etc/kubernetes/node-feature-discovery, type: DirectoryOrCreate}}
        # The kernel's configuration and its list of built-in modules are in one of these three.
        - {name: boot, hostPath: {path: /boot}}
        - {name: lib, hostPath: {path: /lib}}
        - {name: usr-lib, hostPath: {path: /usr/lib}}
