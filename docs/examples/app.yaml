MLSysOpsApp:
  name: inspection
  components:
    - metadata: {name: detector}
      sensors:
        - camera: {camera_type: rgb, resolution: 1280x720, minimum_framerate: 30}
      containers:
        - image: detector
          platform_requirements:
            cpu: {requests: 500m, frequency: 1.4}
            memory: {requests: 2Gi}
    - metadata: {name: trainer}
      containers:
        - image: trainer
          platform_requirements:
            cpu: {architecture: [amd64]}
            gpu: {memory: 40}
