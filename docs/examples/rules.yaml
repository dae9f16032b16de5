apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: examples
spec:
  rules:
    # All expressions of a term must hold for one instance, here one mode of one camera.
    - name: 720p at 60
      labels:
        fast-camera: "true"
      matchFeatures:
        - feature: camera.mode
          matchExpressions:
            height: {op: Ge, value: ["720"]}
            fps: {op: Ge, value: ["60"]}
    - name: memory of each GPU model
      labelsTemplate: |
        {{ range .gpu.device }}gpu-{{ .model }}={{ .memory_mib }}
        {{ end }}
      matchFeatures:
        - feature: gpu.device
          matchExpressions:
            model: {op: Exists}
            memory_mib: {op: Exists}
