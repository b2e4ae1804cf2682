"""The variables of the families of probe points, by BTF alone."""
import pytest

from support.kernel_work import facts_in, kernel_work
from support.stap_examples import Output

# Each point prints its name and these variables, while the workload is the current process.
SHOWN = {
    "vfs.write.return": "pathname, ino, MAJOR(dev), MINOR(dev), pos, bytes_to_write, bytes_written",
    "vfs.read": "pos, bytes_to_read, devname, d_name($file->f_path->dentry), inode_path($file->f_inode)",
    "vfs.open": "pathname, devname, reverse_path_walk($path->dentry)",
    "vfs.write": "devname, pathname",
    "vfs.writev": "vlen, pos, bytes_to_write",
    "vfs.readv.return": "pathname, vlen, pos, bytes_read",
    "vfs.remove_from_page_cache": "inode_name(inode), index",
    "vfs.add_to_page_cache": "inode_name(inode), index",
    "scheduler.cpu_on": "idle, task_prev != task_current()",
    "scheduler.ctxswitch": "prev_pid, prev_task_name, prev_priority, prevtsk_state",
    "scheduler.migrate": "pid, cpu_from, cpu_to",
    "scheduler.process_fork": "parent_pid, child_pid",
    "scheduler.process_wait": "pid",
    "scheduler.wakeup_new": "task_pid, task_priority",
    "scheduler.balance": "name",
    "scheduler.wakeup": "task_pid, task_priority",
    "scheduler.process_exit": "pid, priority",
    "kprocess.exec_complete": "success, errno",
    "kprocess.create": "new_pid, new_tid",
    "kprocess.start": "pid()",
    "kprocess.exit": "pid(), code",
    "kprocess.release": "released_pid",
    "signal.send": "sig_name, sig_pid, pid_name, si_code, shared",
    "signal.checkperm": "sig, sig_pid",
    "signal.checkperm.return": "retstr",
    "signal.handle": "sig_name, sig_code, sa_flags_str(get_sa_flags(ka_addr))",
    "signal.do_action": "sig_name, sa_mask",
    "signal.syskill": "sig_name, sig_pid, pid_name",
    "signal.systgkill": "sig_name, sig_pid",
    "signal.procmask": "how, sigset_mask_str(sigset)",
    "signal.pending": "sigset_add, sigset_size",
    "signal.send_sig_queue": "sig_name, sig_pid, pid_name",
    "signal.force_segv": "sig_name, sig_pid",
    "vm.brk": "address, length",
    "vm.write_shared": "address",
    "vm.pagefault": "address, write_access",
    "vm.mmap": "length",
    "vm.munmap": "address, length",
    "vm.kmem_cache_alloc": "caller_function, bytes_req, gfp_flag_name",
    "ioblock.request": "devname, sector, size, bio_rw_str(rw), bdev == bdev_contains, p_start_sect",
    "ioblock_trace.request": "devname, sector, size",
    "ioblock.end": "devname, bytes_done, error",
    "netdev.transmit": "dev_name, length, protocol",
    "netdev.receive": "dev_name, length, protocol",
    "netdev.set_promiscuity": "dev_name, inc, enable, disable",
    "netdev.change_mtu": "dev_name, old_mtu, new_mtu",
    "netdev.change_mac": "old_mac, new_mac",
    "netdev.open": "dev_name",
    "netdev.close": "dev_name",
    "netdev.ioctl": "cmd, arg",
    "tcp.sendmsg.return": "saddr, sport, daddr, dport, size",
    "tcp.setsockopt": "optstr, optlen",
    "tcp.receive": "saddr, dport, syn, ack",
    "udp.sendmsg": "daddr, dport, size",
    "udp.recvmsg.return": "sport, size",
    "socket.create.return": "sock_fam_num2str(family), sock_type_num2str(type), requester, success",
    "socket.write_iter": "sock_prot_num2str(protocol), sock_state_num2str(state), size",
    "socket.sendmsg": "type, size",
    "netfilter.ip.local_out": "pf, saddr, daddr, dport, length, outdev_name",
    "netfilter.ip.pre_routing": "protocol, dport, indev_name",
}
EXPECTED = """
    vfs.write.return <folder>/data.tar.gz <ino> <major> <minor> 983040 65536 65536
    vfs.read 65536 65536 nvme.n.p1 data.tar.gz <folder>/data.tar.gz
    vfs.open /proc/sys/kernel/panic_on_oops N/A sys/kernel/panic_on_oops
    vfs.write N/A socket:\\[\\d+\\]
    vfs.writev 3 0 70
    vfs.readv.return <folder>/vectors 2 5 30
    vfs.remove_from_page_cache vectors 0
    vfs.add_to_page_cache data.tar.gz 255
    scheduler.cpu_on 0 1
    scheduler.ctxswitch <pid> kernel_work 120 1
    scheduler.migrate <pid> 0 1
    scheduler.process_fork <pid> <child>
    scheduler.process_wait <child>
    scheduler.wakeup_new <child> 120
    scheduler.balance balance
    scheduler.wakeup <pid> 120
    scheduler.process_exit <child> 120
    kprocess.exec_complete 1 0
    kprocess.create <child> <child>
    kprocess.start <child>
    kprocess.exit <child> 9
    kprocess.release <child>
    signal.send SIGKILL <child> kernel_work SI_USER or SI_TIMER or SI_ASYNCIO 1
    signal.checkperm 10 <pid>
    signal.checkperm.return 0
    signal.handle SIGUSR1 0 (?:SA_RESTORER.)?SA_RESTART
    signal.do_action SIGUSR1 0
    signal.syskill SIGKILL <child> kernel_work
    signal.systgkill SIGUSR2 <pid>
    signal.procmask 0 SIGUSR2
    signal.pending <set> 8
    signal.send_sig_queue SIGUSR2 <pid> kernel_work
    signal.force_segv SIGALRM <victim>
    vm.brk <heap> 28672
    vm.write_shared <heap>
    vm.pagefault <memory> 1
    vm.mmap 163840
    vm.munmap <memory> 163840
    vm.kmem_cache_alloc getname_flags\\S* 4096 GFP_KERNEL
    ioblock.request nullb0 456 8192 W 1 0
    ioblock_trace.request nullb0 64 4096
    ioblock.end nullb0 8192 0
    netdev.transmit lo 1042 2048
    netdev.receive lo 1028 2048
    netdev.set_promiscuity dummy0 -1 0 1
    netdev.change_mtu dummy0 1100 1200
    netdev.change_mac 02:00:00:00:0a:01 02:00:00:00:0a:02
    netdev.open dummy0
    netdev.close dummy0
    netdev.ioctl 35106 dummy0
    tcp.sendmsg.return 127.0.0.3 <dport> 127.0.0.2 <sport> 200
    tcp.setsockopt TCP_NODELAY 4
    tcp.receive 127.0.0.2 <dport> 1 0
    udp.sendmsg 127.0.0.3 \\d+ 1000
    udp.recvmsg.return \\d+ 1000
    socket.create.return INET DGRAM 0 1
    socket.write_iter TCP CONNECTED 100
    socket.sendmsg 2 1000
    netfilter.ip.local_out ipv4 127.0.0.2 127.0.0.3 <dport> 152 lo
    netfilter.ip.pre_routing 6 <dport> lo
"""
# These may fire in whatever task is running.
ANYWHERE = {"scheduler.migrate", "scheduler.wakeup", "signal.send_sig_queue", "ioblock.end", "netdev.receive",
            "tcp.receive", "netfilter.ip.pre_routing"}
NEED_TWO_CPUS = ("scheduler.migrate", "scheduler.balance")


@pytest.mark.parametrize("machine", ["guest", "guest_6_12", "guest_5_10", "arm64_guest"])
def test_variables_are_what_the_workload_did(request, machine):
    guest = request.getfixturevalue(machine)
    script = "\n".join(f'probe {point} {{ if ({int(point in ANYWHERE)} || execname() == "kernel_work") '
                       f'printdln(" ", "{point}", {variables}) }}' for point, variables in SHOWN.items())
    with kernel_work(guest) as work:
        # An emulated CPU is so slow that many an interrupt comes during another probe.
        result = guest.sonde("stap", "-D", "MAXSKIPPED=10000", "-e", script, "-c",
                             f"{work} 0 files watch naps {'hop' * (guest.machine.cpus > 1)} signals faults disk "
                             "devices datagrams streams vectors heap masks bad_stack")
    output = Output(result.stdout, facts_in(result.stderr) | {"folder": str(guest.folder)})
    expected = [line.strip() for line in EXPECTED.strip().splitlines()]
    assert [line.split()[0] for line in expected] == list(SHOWN)
    expected = [line for line in expected if guest.machine.cpus > 1 or not line.startswith(NEED_TWO_CPUS)]
    missing = [line for line in expected if not output.find(f"^{line}$")]
    assert not missing, [output.find(f"^{missing[0].split()[0]} .*")[:40], result.stderr]
