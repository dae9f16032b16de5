MLSysOpsNode:
  cluster_id: greenhouse
  continuum_layer: far_edge
  mobile: false
  location: [22.9576, 40.6401]  # longitude, latitude
  labels: [solar-powered]
  sensors:
    - humidity: {model: dht22}
  power:
    grid: false
