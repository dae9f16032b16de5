# What each vendor's file should give on the synthetic machine that is made to match, worked out from the files.
amd-gpu-operator-gpu.yaml: amd-gpu=true amd-gpu-mi300x=true
amd-gpu-operator-nic.yaml: amd-nic=true
homelab-coral-usb.yaml: google.feature.node.kubernetes.io/coral=true
homelab-rtl-sdr-usb.yaml: nesdr.feature.node.kubernetes.io/rtlamr=true
homelab-zwave-usb.yaml: aeotec.feature.node.kubernetes.io/zwave=true
intel-device-plugins.yaml: &intel >-
  intel.feature.node.kubernetes.io/gpu=true intel.feature.node.kubernetes.io/qat=true
  intel.feature.node.kubernetes.io/sgx=true sgx.intel.com/epc=67108864
intel-gpu-platform-labeling.yaml: >-
  gpu.intel.com/device-id.0380-0bda.count=1 gpu.intel.com/device-id.0380-0bda.present=true gpu.intel.com/device.count=1
  gpu.intel.com/family=Max_Series gpu.intel.com/product=Max_1100
intel-openshift.yaml: *intel
kata-tee-keys.yaml: amd.feature.node.kubernetes.io/snp=true sev-snp.amd.com/esids=99
nvidia-gpu-operator.yaml: nvidia.com/gdrcopy.capable=true nvidia.com/gds.capable=true nvidia.com/peermem.capable=true
nvidia-network-operator.yaml: pci-15b3.present=true
