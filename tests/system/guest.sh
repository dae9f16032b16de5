# shellcheck shell=bash
# What the scripts that run in a guest share.
set -euo pipefail
# shellcheck source=check.sh
source /mnt/check.sh

connect() {
    ip address add 10.0.2.15/24 dev eth0
    ip link set eth0 up
}

# get PATH: prints an object of the API server.
get() {
    local token
    token=$(awk '$1 == "token:" { print $2 }' /mnt/admin.kubeconfig)
    curl --silent --fail --insecure --header "Authorization: Bearer $token" "https://10.0.2.100$1"
}

# label PATH KEY: prints a label of an object, or `null`.
label() { get "$1" | jq -r --arg key "$2" '.metadata.labels[$key]'; }

add_webcam() {
    make_webcam
    attach_webcam
}

# A USB gadget that can be plugged into this same kernel.
make_webcam() {
    local gadget=/sys/kernel/config/usb_gadget/camera uvc frame
    modprobe --all usbip-vudc vhci-hcd usb_f_uvc uvcvideo
    mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
    # The kernel looks for a header named `h`.
    uvc=$gadget/functions/uvc.0
    mkdir -p $gadget/{strings/0x409,configs/c.1} $uvc/{control,streaming}/header/h
    echo 0x1d6b >$gadget/idVendor
    echo 0x0102 >$gadget/idProduct
    echo 'Test Cam' >$gadget/strings/0x409/product
    echo SECRET123 >$gadget/strings/0x409/serialnumber
    while read -r width height intervals; do
        frame=$uvc/streaming/uncompressed/yuyv/$height
        mkdir -p "$frame"
        echo "$width" >"$frame/wWidth"
        echo "$height" >"$frame/wHeight"
        tr ' ' '\n' <<<"$intervals" >"$frame/dwFrameInterval"
    done <<<$'640 360 166666 333333\n1280 720 1000000 1333333'
    ln -s $uvc/streaming/uncompressed/yuyv $uvc/streaming/header/h
    ln -s $uvc/streaming/header/h $uvc/streaming/class/fs
    ln -s $uvc/streaming/header/h $uvc/streaming/class/hs
    ln -s $uvc/control/header/h $uvc/control/class/fs
    ln -s $uvc $gadget/configs/c.1
    echo usbip-vudc.0 >$gadget/UDC
}

# Its cable keeps a CPU busy from then on.
attach_webcam() {
    /mnt/webcam "/dev/$(ls /sys/class/udc/usbip-vudc.0/gadget/video4linux)" &
    eventually "uvcvideo binds" exists '/sys/bus/usb/drivers/uvcvideo/*/video4linux/video*'
    udevadm settle
}
