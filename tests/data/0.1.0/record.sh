#!/bin/sh
# How the files beside this one were made: by release 0.1.0, as root in the tests' Linux 6.1 guest.
# They stand for what users have kept, so they are never made again. /opt/known held the results of:
#   gcc -O1 -g -static -nostdlib -Wl,--build-id,-z,noseparate-code -ffile-prefix-map="$PWD"=/opt/known known.c -o known
#   objcopy --only-keep-debug known known.debug && objcopy --strip-all --add-gnu-debuglink=known.debug known
set -eu
cd /opt/known
hostname example
faults() { sonde record -e page-faults:u -c 1 "$@"; }

echo 500 >/proc/sys/kernel/ns_last_pid
faults --call-graph dwarf,512 -o faults.data -- ./known jit
sonde archive --all -o bundle.tar.zst faults.data
sonde probe --cache -x known 'kept=touch pages'
sonde probe -d probe_known:kept
# The kernel's symbols and its vDSO are not ours to pass on.
for entry in "$HOME"/.cache/sonde/v1/*; do
  grep -q -e known -e perf- "$entry/origin" || rm -r "$entry"
done
tar -czf cache.tar.gz -C "$HOME/.cache" sonde

faults -g -o - -- ./known plain >pipe.data
faults -g -o killed.data -- ./known kill || true
faults -z -m 2 -o lost.data -- ./known flood
sonde record --wall -F 200 -o wall.data -- ./known wait
su tester -c 'sonde record --wall -F 200 -o /tmp/wall-unprivileged.data -- ./known wait'
mv /tmp/wall-unprivileged.data .
