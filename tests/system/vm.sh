# shellcheck shell=bash
# Boots Debian's own kernel and a minimal Debian under QEMU's emulation, and runs a script in it.

HERE=$ROOT/tests/system
GUEST=$CACHE/guest

# What the guests load, besides what it takes to boot.
DRIVERS=(virtio_net vivid uvcvideo usb_f_uvc usbip-vudc vhci-hcd xhci-pci i2c-dev i2c-stub lm75 mlx90614 wire w1_therm thermal
    inv-mpu6050-i2c mpl3115 sht21 snd-dummy ftdi_sio dummy_hcd usb_f_serial overlay bridge veth)
BOOT_DRIVERS=(virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4)

kernel_package() {
    apt_private apt-cache depends "linux-image-$1" | awk '$1 == "Depends:" { print $2; exit }'
}

module_files() {
    modprobe --dirname "$GUEST/kernel" --set-version "$1" --all --show-depends "${@:2}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'
}

# archive FOLDER: prints it as an initramfs.
archive() { (cd "$1" && find . | busybox cpio -o -H newc 2>/dev/null); }

build_one_wire_master() {
    local headers=$GUEST/kernel/usr/src/linux-headers-$1 build=$GUEST/one-wire
    sed -i "s|/usr/src|$GUEST/kernel/usr/src|" "$headers/Makefile"
    install -D "$HERE/one_wire_master.c" "$build/one_wire_master.c"
    echo 'obj-m := one_wire_master.o' >"$build/Kbuild"
    make --silent -C "$headers" M="$build" CONFIG_DEBUG_INFO_BTF_MODULES= modules
    cp "$build/one_wire_master.ko" "$GUEST/root/opt"
}

build_initramfs() {
    local tree=$GUEST/initramfs number=10 module
    install -D "$DEBS/bin/busybox" "$tree/bin/busybox"
    for module in $(module_files "$1" "${BOOT_DRIVERS[@]}"); do
        install -D "$module" "$tree/modules/$((number++)).ko"
    done
    install /dev/stdin "$tree/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mkdir -p /dev /root
mount -t devtmpfs dev /dev
mount -t ext4 /dev/vda /root
mount -t 9p -o trans=virtio,msize=512000 share /root/mnt
exec switch_root /root /lib/systemd/systemd
INIT
    archive "$tree" >"$GUEST/initrd"
}

build_guest() {
    local package release module
    package=$(kernel_package amd64)
    release=${package#linux-image-}
    rm -rf --one-file-system "$GUEST"
    unpack_debs "$GUEST/kernel" "$package" "linux-headers-$release" "linux-headers-${release%amd64}common" "linux-kbuild-${release%.0-*}"
    depmod --basedir "$GUEST/kernel" "$release"
    cp "$GUEST/kernel/boot/vmlinuz-$release" "$GUEST/vmlinuz"

    unshare --mount mmdebstrap --quiet --mode=root --variant=essential \
        --include=systemd-sysv,udev,dbus,kmod,curl,iproute2,jq,v4l-utils,busybox bookworm "$GUEST/root" "deb $(debian_mirror) bookworm main"
    for module in $(module_files "$release" "${DRIVERS[@]}") "$GUEST/kernel/lib/modules/$release"/modules.{builtin,builtin.modinfo,order}; do
        install -D -m 644 "$module" "$GUEST/root${module#"$GUEST/kernel"}"
    done
    depmod --basedir "$GUEST/root" "$release"
    build_one_wire_master "$release"
    build_initramfs "$release"

    cat >"$GUEST/root/etc/systemd/system/test.service" <<'UNIT'
[Unit]
After=multi-user.target
[Service]
ExecStart=/bin/bash -c 'bash /mnt/guest && touch /mnt/passed; sync; busybox poweroff -f'
StandardOutput=tty
TTYPath=/dev/console
UNIT
    systemctl --quiet --root "$GUEST/root" add-wants multi-user.target test.service
    systemctl --quiet --root "$GUEST/root" mask serial-getty@.service getty.target
    mke2fs -q -t ext4 -d "$GUEST/root" "$GUEST/disk" 2G
    rm -rf --one-file-system "$GUEST/root" "$GUEST/kernel"
}

# Makes $SHARE, which the guest sees as /mnt.
prepare_vm() {
    use_debs qemu-system-x86 busybox-static kmod mmdebstrap acpica-tools systemd e2fsprogs
    once "guest-$(cat "$HERE/vm.sh" "$HERE/one_wire_master.c" | cksum | tr ' ' -)" build_guest
    SHARE=$(mktemp -d)
    trap 'rm -rf "$SHARE"' EXIT
    chmod 755 "$SHARE"
    cp "$HERE/check.sh" "$HERE/guest.sh" "$SHARE"
    cc -O -o "$SHARE/webcam" "$HERE/webcam.c"
    cp "$("$ROOT/packaging/compile" amd64)" "$SHARE/nodescout"
}

# For a script that runs under `control-plane`.
prepare_cluster() {
    KUBECTL=$(tool kubectl)
    "$SHARE/nodescout" crds | "$KUBECTL" create --filename - >/dev/null
    "$KUBECTL" create namespace mlsysops >/dev/null
    "$KUBECTL" config view --flatten | sed 's|https://127.0.0.1:[0-9]*|https://10.0.2.100|' >"$SHARE/admin.kubeconfig"
}

# boot SCRIPT [QEMU ARGUMENT...]. The guest reaches the API server at 10.0.2.100, and nothing else.
boot() {
    cp "$1" "$SHARE/guest"
    QEMU_MODULE_DIR=$DEBS/usr/lib/x86_64-linux-gnu/qemu timeout --foreground 900 qemu-system-x86_64 \
        -L "$DEBS/usr/share/qemu" -L "$DEBS/usr/share/seabios" -accel tcg -machine q35 -m 1G -nodefaults -display none -no-reboot \
        -kernel "$GUEST/vmlinuz" -initrd "$GUEST/initrd" \
        -append 'console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off cryptomgr.notests net.ifnames=0' \
        -drive "file=$GUEST/disk,format=raw,if=virtio,snapshot=on" \
        -virtfs "local,security_model=none,mount_tag=share,path=$SHARE" \
        -netdev "user,id=net,restrict=on,guestfwd=tcp:10.0.2.100:443-cmd:$DEBS/bin/busybox nc 127.0.0.1 $API_PORT" \
        -device virtio-net-pci,netdev=net,romfile= -serial stdio "${@:2}" </dev/null
    [[ -e $SHARE/passed ]] || die "the guest's script failed"
}
