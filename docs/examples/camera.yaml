apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: camera}
spec:
  spec:
    devices:
      requests:
        - name: camera
          exactly:
            deviceClassName: camera.node.mlsysops.eu
            selectors:
              - cel: {expression: "device.attributes['devices.node.mlsysops.eu'].maxWidth >= 640"}
---
apiVersion: v1
kind: Pod
metadata: {name: snapshot}
spec:
  restartPolicy: Never
  resourceClaims: [{name: camera, resourceClaimTemplateName: camera}]
  containers:
    - name: ffmpeg
      image: linuxserver/ffmpeg
      imagePullPolicy: IfNotPresent
      command:
        - sh
        - -ec
        - |
          camera=${NODESCOUT_CAMERA:?is empty; the runtime needs CDI}
          # The log is to hold the frame alone, so ffmpeg's messages are shown only if it fails.
          ffmpeg -f v4l2 -i "$camera" -frames:v 1 /tmp/frame.jpg 2>/tmp/messages || { cat /tmp/messages; exit 1; }
          base64 /tmp/frame.jpg
      resources: {claims: [{name: camera}]}
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
