# Boots systemd in the root at /new, to install, use and remove the packages.
cp /*.deb /new/root/
cat >/new/root/check <<'CHECK'
#!/bin/sh -ex
trap 'journalctl -u ingot --no-pager; echo CHECK-ENDED' EXIT
await_api() { timeout 120 sh -c 'until ingot node list; do sleep 1; done'; }
ip link set eth0 up
ip addr add 192.0.2.1/24 dev eth0
dpkg -i /root/*.deb
sed -i 's/^#dhcp_/dhcp_/; s/eth1/eth0/' /etc/ingot/ingot.conf
systemctl enable --now ingot
await_api
setpriv --reuid nobody --regid nogroup --clear-groups ingot node list 2>&1 | grep password
ingot node create --name n1 --driver fake-hardware
ingot node manage n1 --wait
ss -Hlunp 'sport = :67' | grep ingot
[ "$(ps -o user= -C ingot)" = ingot ]
systemd-analyze security --threshold=25 --no-pager ingot | tail -n 1
systemd-analyze security --threshold=25 --no-pager ingot >/dev/null

before=$(systemctl show -P MainPID ingot)
dpkg -i /root/ingot_*.deb
await_api
[ "$(systemctl show -P MainPID ingot)" != "$before" ]
ingot node show n1 | grep manageable

dpkg --purge ingot
if pgrep -x ingot; then exit 1; fi
[ -s /var/lib/ingot/ingot.db ]
echo CHECK-PASSED
CHECK
cat >/new/etc/systemd/system/check.service <<'UNIT'
[Service]
ExecStart=/root/check
StandardOutput=tty
TTYPath=/dev/ttyS0
UNIT
chmod +x /new/root/check
exec switch_root /new /usr/lib/systemd/systemd --unit=check.service
