{{- if .Values.probe.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodescout.metadata" "probe" | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodescout.labels" "probe" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nodescout.labels" "probe" | nindent 8 }}
    spec:
      {{- include "nodescout.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      priorityClassName: {{ .Values.agent.priorityClassName | quote }}
      nodeSelector: {node.mlsysops.eu/needs-device-probe: "true"}
      tolerations: {{ toJson .Values.agent.tolerations }}
      containers:
        - name: probe
          {{- include "nodescout.image" . | nindent 10 }}
          args: [probe-devices, --host-root=/host, --watch=/answers/devices.json]
          # Nothing less may open a host's devices.
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          resources: {{ toJson .Values.probe.resources }}
          volumeMounts:
            - {name: answers, mountPath: /answers}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: dev, mountPath: /host/dev, readOnly: true}
            # NVIDIA's library opens its devices here.
            - {name: dev, mountPath: /dev}
            - {name: usr, mountPath: /host/usr, readOnly: true}
            - {name: driver, mountPath: /host/run/nvidia, readOnly: true, mountPropagation: HostToContainer}
          # The default is under /dev, where it would leave a file on the host.
          terminationMessagePath: /answers/termination-log
      volumes:
        - {name: answers, hostPath: {path: /run/nodescout, type: DirectoryOrCreate}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: dev, hostPath: {path: /dev}}
        # The one folder above the libraries that every distribution has.
        - {name: usr, hostPath: {path: /usr}}
        # Where the GPU operator's driver container shows its files.
        - {name: driver, hostPath: {path: /run/nvidia, type: DirectoryOrCreate}}
{{- end }}
