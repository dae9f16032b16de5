# shellcheck shell=bash
# A real kubelet and containerd, in namespaces and cgroups of their own, so that nothing is left on the machine.

# The kubelet demands these of the whole machine.
KERNEL_SETTINGS=(vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000)

# Each cgroup hierarchy of this process, as `FOLDER CONTROLLERS PATH`.
hierarchies() {
    local controllers path unified=/sys/fs/cgroup
    [[ $(wc -l </proc/self/cgroup) == 1 ]] || unified=/sys/fs/cgroup/unified
    while IFS=: read -r _ controllers path; do
        if [[ $controllers ]]; then
            echo "/sys/fs/cgroup/${controllers#name=} $controllers ${path%/}"
        else
            echo "$unified - ${path%/}"
        fi
    done </proc/self/cgroup
}

remove_cgroups() {
    local cgroup
    for cgroup in "${CGROUPS[@]}"; do
        eventually "$cgroup is removed" find "$cgroup" -depth -type d -delete >/dev/null
    done
}

# isolated COMMAND...: when it ends, so does everything that it started.
isolated() {
    local folder path cgroup
    CGROUPS=()
    while read -r folder _ path; do
        [[ ! -d $folder$path ]] || CGROUPS+=("$folder$path/nodescout-test-$$")
    done < <(hierarchies)
    mkdir "${CGROUPS[@]}"
    trap remove_cgroups EXIT
    (
        for cgroup in "${CGROUPS[@]}"; do
            if [[ $cgroup == */cpuset/* ]]; then
                cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
                cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
            fi
            echo $BASHPID >"$cgroup/cgroup.procs"
        done
        exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc "$@"
    )
}

# Gives the namespaces a host name, a network, and private copies of what a node writes to.
furnish_node() {
    local folder controllers setting mounts
    hostname node1
    mount --make-rshared /
    mount -t tmpfs none /run
    mount -t tmpfs none /var/log
    for folder in /etc /var/lib; do
        mkdir -p "/run/upper$folder" "/run/work$folder"
        mount -t overlay none -o "lowerdir=$folder,upperdir=/run/upper$folder,workdir=/run/work$folder" "$folder"
    done
    mount --mkdir -t tmpfs none /var/lib/kubelet

    mounts=$(hierarchies)
    mount -t sysfs none /sys
    mount -t tmpfs none /sys/fs/cgroup
    while read -r folder controllers _; do
        case $controllers in
        -) mount --mkdir -t cgroup2 none "$folder" ;;
        name=*) mount --mkdir -t cgroup -o "none,$controllers" none "$folder" ;;
        *) mount --mkdir -t cgroup -o "$controllers" none "$folder" ;;
        esac
    done <<<"$mounts"

    # The machine stays as it is: the kubelet is shown files that say what it wants.
    for setting in "${KERNEL_SETTINGS[@]}"; do
        install -D /dev/stdin "/run/sysctl/${setting%=*}" <<<"${setting#*=}"
        mount --bind -o ro "/run/sysctl/${setting%=*}" "/proc/sys/${setting%=*}"
    done

    # There is no kube-proxy: the API server itself has the address of its Service.
    ip link set lo up
    ip address add 10.96.0.1/32 dev lo
    ip link add eth0 type veth peer name peer0
    ip address add 10.99.0.1/24 dev eth0
    ip link set eth0 up
    ip link set peer0 up
}

import_image() { ctr --address /run/containerd.sock --namespace k8s.io images import "$1" >/dev/null; }

# pack_image NAME ARCHIVE FOLDER PATH...: an image of these files, among which is bin/busybox. By itself it only stays alive.
pack_image() {
    local parts
    parts=$(mktemp -d)
    tar --create --file "$parts/layer.tar" --directory "$3" "${@:4}"
    jq -n --arg digest "sha256:$(sha256sum <"$parts/layer.tar" | cut -d' ' -f1)" \
        '{architecture: "amd64", os: "linux", config: {Entrypoint: ["/bin/busybox", "sleep", "inf"], Env: ["PATH=/bin"]},
          rootfs: {type: "layers", diff_ids: [$digest]}}' >"$parts/config.json"
    jq -n --arg name "$1" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$parts/manifest.json"
    tar --create --file "$2" --directory "$parts" manifest.json config.json layer.tar
    rm -r "$parts"
}

import_sandbox_image() {
    pack_image localhost/sandbox:1 "$WORK/sandbox.tar" "$DEBS" bin/busybox
    import_image "$WORK/sandbox.tar"
}

# start_containerd FIELDS: more fields for the bridge plugin, in JSON.
start_containerd() {
    install -D /dev/stdin /run/cni/10-bridge.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods0", $1}]}
JSON
    cat >/run/containerd.toml <<TOML
version = 2
root = "$WORK/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
grpc.address = "/run/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/sandbox:1"
restrict_oom_score_adj = true
enable_cdi = true
cni = { bin_dir = "$DEBS/usr/lib/cni", conf_dir = "/run/cni" }
TOML
    containerd --config /run/containerd.toml &>/var/log/containerd.log &
    eventually "containerd starts" test -S /run/containerd.sock
    import_sandbox_image
}

# start_kubelet ADDRESS
start_kubelet() {
    cat >/run/kubelet.yaml <<'YAML'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd.sock
cgroupDriver: cgroupfs
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
failSwapOn: false
resolvConf: ""
volumePluginDir: /run/volume-plugins
evictionHard: {memory.available: 50Mi}
imageGCHighThresholdPercent: 100
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 2s}
YAML
    kubelet --kubeconfig "$KUBECONFIG" --config /run/kubelet.yaml --node-ip "$1" &>>/var/log/kubelet.log &
}

start_node() {
    start_containerd '"isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}'
    start_kubelet 10.99.0.1
    eventually "the Node is Ready" kubectl wait --for condition=Ready node/node1
}
