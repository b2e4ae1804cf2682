#!/bin/sh
# How the files beside this one were made: by release 0.2.0, as root in the tests' Linux 6.12 guest with GNU programs.
# They stand for what users have kept, so they are never made again. /opt/known held known.py, and the program of 0.1.0.
set -eu
cd /opt/known
busybox hostname example
calls() { sonde record -e syscalls:sys_enter_getppid "$@"; }

calls -g -o python.data -- python3 known.py calls
calls -o jit.data -- python3 known.py jit
sonde record --wall -F 20 -o waker.data -- python3 known.py pipe
sonde profile --wall -F 200 -o /tmp/profile.html -- ./known wait
mv perf.data profile.data
sonde record -e page-faults:u -c 1 -g -o - -- ./known plain >pipe.data
sonde record -e page-faults:u -c 1 -g -o killed.data -- ./known kill || true
sonde stat record -e page-faults:u -o counts.data -- ./known plain
sonde trace record --probe 'touch pages' -e open,write -o trace.data -- ./known jit
sonde trace record --latency 'nap ms' -o latency.data -- ./known wait
su tester -c 'sonde record -F 50 -o /tmp/unprivileged.data -- dd if=/dev/urandom of=/dev/null bs=1M count=100'
mv /tmp/unprivileged.data .
