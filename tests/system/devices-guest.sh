# shellcheck shell=bash
# The guest's side of the `devices` test: a node, which runs what the host asks of it.
# shellcheck source=guest.sh
source /mnt/guest.sh
# shellcheck source=node.sh
source /mnt/node.sh

WORK=/var/lib/test DEBS=/opt/debs KUBECONFIG=/mnt/admin.kubeconfig
mkdir -p $WORK
cp -r /mnt/debs $DEBS
PATH=$PATH:$DEBS/bin

busybox hostname guest
touch /etc/hosts /etc/resolv.conf
for setting in "${KERNEL_SETTINGS[@]}"; do
    echo "${setting#*=}" >"/proc/sys/${setting%=*}"
done
modprobe --all overlay bridge veth i2c-dev mlx90614 mpl3115

# Pods are on the guest's own link, so they reach the API server with no routing.
ip link add pods0 address "$(cat /sys/class/net/eth0/address)" up type bridge
ip link set eth0 master pods0 up
ip address add 10.0.2.15/24 dev pods0
start_containerd '"ipam": {"type": "host-local", "subnet": "10.0.2.0/24", "rangeStart": "10.0.2.128"}'
import_image /mnt/nodescout-*.oci.tar
start_kubelet 10.0.2.15
kubelet=$!

restart_kubelet() {
    kill "$kubelet"
    wait "$kubelet" || true
    start_kubelet 10.0.2.15
    kubelet=$!
}

# pid_of ARGUMENT: a pattern with brackets, so that grep does not find itself.
pid_of() { grep -lszx "$1" /proc/[0-9]*/cmdline | cut -d/ -f3; }
crash_container() { kill -KILL "$(pid_of '424[2]')"; }
drivers_memory() { awk '$1 == "VmRSS:" { printf "%.1f", $2 / 1024 }' "/proc/$(pid_of 'device-drive[r]')/status"; }

# In milliseconds, and with no new process, which would take many of those.
note_the_plug() {
    local microseconds=${EPOCHREALTIME/./}
    echo $((microseconds / 1000)) >/tmp/plugged
}

note_first_port_event() {
    local event
    while read -r event; do
        [[ $event != */[0-9]*-1\ * ]] || break
    done
    note_the_plug
}

plug_webcam() {
    make_webcam
    udevadm monitor --kernel --subsystem-match usb | note_first_port_event &
    # The gadget brings buses and a video node of its own. The rescans for those must be over.
    sleep 10
    attach_webcam
}

plug_interface() {
    note_the_plug
    ip link add "$1" type bridge
}

# time_to_log CONTAINER PATTERN: prints the milliseconds from the last plug until it logs that the server has taken a write.
time_to_log() {
    grep -h "$2" /var/log/pods/*/"$1"/*.log | cut -d' ' -f1 | date --file - +%s%3N |
        awk -v plugged="$(</tmp/plugged)" '$1 >= plugged { print $1 - plugged; exit }'
}

time_to_label() { time_to_log agent " Node \"guest\".*$1"; }
time_to_offer() { time_to_log driver ResourceSlice; }

add_sensors() {
    modprobe i2c-stub chip_addr=0x5a,0x60
    busybox i2cset -y 0 0x5a 7 14908 w
    busybox i2cset -y 0 0x60 0x0c 0xc4
    echo mlx90614 0x5a >/sys/bus/i2c/devices/i2c-0/new_device
    echo mpl3115 0x60 >/sys/bus/i2c/devices/i2c-0/new_device
}

until [[ -e /mnt/end ]]; do
    if [[ -e /mnt/request ]]; then
        eval "$(</mnt/request)" &>/mnt/output || true
        rm /mnt/request
    fi
    sleep 0.2
done
