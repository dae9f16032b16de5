# shellcheck shell=bash
# The guest's side of the `systemd` test.
# shellcheck source=guest.sh
source /mnt/guest.sh
trap '(($? == 0)) || journalctl --unit nodescout --no-pager' EXIT

ours() { label /apis/mlsysops.eu/v1/namespaces/mlsysops/mlsysopsnodes/device "node.mlsysops.eu/$1"; }
unit() { systemctl show nodescout --value --property "$1"; }
is_unreadable() { ! setpriv --reuid 65534 --regid 65534 --clear-groups cat "$1" 2>/dev/null; }

check "without credentials, installing says what to do" grep -q 'nodescout enroll' <<<"$(dpkg --install /mnt/*.deb)"
same "and nothing runs or restarts" "inactive 0" "$(unit ActiveState) $(unit NRestarts)"
check "the man page and completions are there" test -s /usr/share/man/man1/nodescout.1.gz -a -s /usr/share/bash-completion/completions/nodescout

install -m 644 /mnt/device.kubeconfig /etc/nodescout/kubeconfig
check "it starts with no network" systemctl start nodescout
check "as a dynamic user" test "$(unit UID)" -gt 60000
check "whose credentials no other user can read" is_unreadable /etc/nodescout/kubeconfig
check "nor their copy" is_unreadable /run/nodescout-agent/kubeconfig
connect
eventually "it publishes once the network is up" prints debian ours os
eventually "and tells systemd" prints published unit StatusText
same "it sees the root disk through its sandbox" 2 "$(ours disk.gb)"

modprobe vivid node_types=0x1
eventually "a camera whose driver loads later is opened and published" prints 60 ours camera.max-fps
check "it reloads" systemctl reload nodescout

before=$(unit MainPID)
echo '# edited' >>/etc/nodescout/config.yaml
dpkg-deb --raw-extract /mnt/*.deb /tmp/next
sed -i 's/^Version: .*/&+next/' /tmp/next/DEBIAN/control
dpkg-deb -Znone --build /tmp/next /tmp/next.deb >/dev/null
dpkg --install /tmp/next.deb >/dev/null
check "an upgrade restarts it" test "$(unit ActiveState)" = active -a "$(unit MainPID)" != "$before"
check "and keeps the configuration" grep -q edited /etc/nodescout/config.yaml

systemd-analyze security nodescout --no-pager | tail -n 1
check "its exposure is 2.5 or better" systemd-analyze security nodescout --threshold 25 --no-pager >/dev/null

dpkg --purge nodescout >/dev/null
check "a purge stops it and leaves no file" test "$(unit ActiveState)" = inactive -a ! -e /etc/nodescout -a ! -e /usr/bin/nodescout
same "and removes nothing from the cluster" 1 "$(ours camera.count)"
