#!/usr/bin/env bash
# Brings up a local cluster of one node in a virtual machine whose kernel, Debian's, has only cgroup v2.
# It needs root, bin/slipway and a bundle: run `make cgroup2`. With `prepare DIR` it only leaves the machine's files in DIR.
[[ $# -eq 0 ]] || prepared=$(realpath -m "${2:-.}")
bundle=${SLIPWAY_BUNDLE:+$(realpath -m "$SLIPWAY_BUNDLE")}
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

bundle=${bundle:-$ROOT/dist/bundle}
passed='The node came up on cgroup v2, and is gone again.'

# Unpacks the kernel into vmlinuz and root, and sets $release. The host's own kernel is left alone.
add_kernel() {
  local package
  package=$(apt-cache depends linux-image-amd64 2>/dev/null | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2 }') || true
  [[ -n $package ]] || die "apt knows no linux-image-amd64; run this on Debian for amd64, after apt-get update"
  release=${package#linux-image-}
  say "Fetching $package"
  apt-get -qq -o APT::Sandbox::User=root download "$package"
  dpkg-deb --extract "$package"_*.deb kernel
  mv "kernel/boot/vmlinuz-$release" vmlinuz
  mkdir -p root/usr/lib/modules
  mv "$(find kernel -type d -path "*/lib/modules/$release")" root/usr/lib/modules/
  depmod --basedir root "$release"
}

# Debian's kernel has the drivers of its root disk as modules.
make_initrd() {
  mkdir -p initrd/{dev,root,modules}
  cp root/usr/bin/busybox initrd/
  local module count=10
  for module in $(modprobe --config /dev/null --dirname "$PWD/root" --set-version "$release" --show-depends --all virtio_pci virtio_blk ext4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
    count=$((count + 1)) # they are loaded in the order of their names
    xz --decompress --force --stdout "$module" >"initrd/modules/$count-$(basename "$module" .xz)"
  done
  cat >initrd/init <<'END'
#!/busybox sh
/busybox mount -t devtmpfs dev /dev
# A module for a feature that the processor lacks refuses to load, and another stands in.
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t ext4 /dev/vda /root && /busybox umount /dev
exec /busybox switch_root /root /sbin/init
END
  chmod +x initrd/init
  (cd initrd && find . | cpio --quiet --create --format newc) >initrd.cpio
}

add_check() {
  cp "$ROOT/bin/slipway" root/usr/local/bin/
  : >root/etc/machine-id
  echo 'nameserver 127.0.0.1' >root/etc/resolv.conf
  printf 'name = "demo"\nprovider = "local"\n\n[cloud]\ninternet = false\n' >root/root/cluster.toml
  cat >root/root/check <<END
set -eux
test "\$(stat --file-system --format %T /sys/fs/cgroup)" = cgroup2fs
mount -t ext4 -o ro /dev/vdb /mnt
modprobe --all br_netfilter overlay veth
slipway apply --yes --wait 40m
slipway status
find /sys/fs/cgroup -path '*/slipway-*' -name 'kubepods*' | grep -q .
slipway destroy --yes
test -z "\$(find /sys/fs/cgroup -name 'slipway-*')"
echo '$passed'
END
  cat >root/etc/systemd/system/check.service <<'END'
[Unit]
SuccessAction=poweroff-force
FailureAction=poweroff-force

[Service]
Type=oneshot
WorkingDirectory=/root
Environment=HOME=/root SLIPWAY_BUNDLE=/mnt TERM=dumb
ExecStart=/bin/bash /root/check
StandardOutput=tty
END
}

prepare() {
  [[ $EUID -eq 0 && -x $ROOT/bin/slipway && -f $bundle/machine-image.tar ]] || die "this needs root, bin/slipway and a bundle; run make cgroup2"
  install_packages cpio e2fsprogs kmod xz-utils
  mkdir root
  tar --extract --numeric-owner --file "$bundle/machine-image.tar" --directory root
  add_kernel
  make_initrd
  add_check
  say "Making the disks"
  mke2fs -q -t ext4 -d root root.img 20G
  mke2fs -q -t ext4 -d "$bundle" bundle.img "$(($(du --summarize --block-size 1M --apparent-size "$bundle/" | cut -f1) * 5 / 4 + 256))M"
  rm -rf root kernel initrd ./*.deb
}

boot() {
  install_packages qemu-system-x86
  # Software is the default, since inside a virtual machine KVM may open and then hang.
  local accel=${ACCEL:-tcg}
  say "Starting Linux $release, with QEMU's $accel"
  timeout --foreground 90m qemu-system-x86_64 -accel "$accel" -cpu max -smp 2 -m 4G \
    -nodefaults -nic none -display none -serial stdio -no-reboot -kernel vmlinuz -initrd initrd.cpio \
    -append 'console=ttyS0 quiet panic=-1 cgroup_no_v1=all systemd.unit=check.service' \
    -drive file=root.img,format=raw,if=virtio,cache=unsafe -drive file=bundle.img,format=raw,if=virtio,readonly=on </dev/null |
    tee console.log
  grep -q "^$passed" console.log || die "the check did not pass; the machine's console is above"
}

case $#:${1:-} in
0:)
  work=$(mktemp -d /var/tmp/slipway-cgroup2.XXXXXX)
  trap 'rm -rf "$work"' EXIT
  cd "$work"
  prepare
  boot
  ;;
2:prepare)
  mkdir "$prepared"
  cd "$prepared"
  prepare
  ;;
*) die "usage: cgroup2.sh [prepare DIR]" ;;
esac
