# Two made-up nodes. `nodescout dump node` prints a real one.
MLSysOpsNode:
  name: gate-camera
  hardware:
    cpu: {architecture: arm64, cores: 4, frequency: [1479000000]}
    memory: 4
  sensors:
    - camera: {model: imx219, camera_type: rgb, framerate: 30, supported_resolutions: [1280x720, 1920x1080]}
---
MLSysOpsNode:
  name: rack-1
  hardware:
    cpu: {architecture: amd64, cores: 64, frequency: [3900000000]}
    memory: 512
    gpu: {model: a100, memory: 80, instances: 2}
