#!/bin/busybox sh
# shellcheck shell=dash
# The whole tenant system. The builder puts its settings in /settings.
/bin/busybox --install -s /bin
mkdir -p /dev /proc /sys /mnt
mount -t devtmpfs dev /dev
exec </dev/console >/dev/console 2>&1
mount -t proc proc /proc
mount -t sysfs sys /sys
. /settings

# PID 1 must not exit, even when there is nothing left to do.
halt() {
	echo "$1"
	while :; do sleep 3600; done
}

for module in /modules/*; do insmod "$module"; done
echo "$BOOTED"
dmesg | grep secureboot:

for _ in $(seq 300); do
	for part in /dev/nvme?n1p3 /dev/sd?3; do [ -b "$part" ] && data=$part; done
	[ -n "$data" ] && break
	sleep 0.2
done
[ -n "$data" ] || halt "tenant: no data partition"

# The config drive is the fourth partition, whose node may come a moment later.
sleep 0.2
if drive=$(findfs LABEL=config-2 || findfs LABEL=CONFIG-2) && mount -o ro "$drive" /mnt; then
	for file in /mnt/openstack/latest/*; do
		echo "tenant: config drive ${file##*/}: $(cat "$file")"
	done
	umount /mnt
else
	echo "tenant: no config drive"
fi

yes "$DATA_LINE" | head -c "$DATA_SIZE" >/data
if cmp -s -n "$DATA_SIZE" /data "$data"; then
	echo "$DATA_KEPT"
elif dd if=/data of="$data" bs=64k conv=fsync status=none; then
	echo "$DATA_WRITTEN"
fi

for input in /sys/class/input/event*; do
	if [ "$(cat "$input/device/name")" = "Power Button" ]; then
		# Opened before the last line is printed, so that no press is missed.
		exec 3<"/dev/input/${input##*/}"
		dd bs=24 count=1 of=/dev/null status=none <&3 && poweroff -f &
	fi
done
halt "$READY"
