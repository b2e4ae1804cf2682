// Only waitInKernel holds a thread while it waits. The other two are parked.
package main

import (
	"syscall"
	"time"
)

//go:noinline
func awaitWork(work chan int) { <-work }

//go:noinline
func waitParked() { time.Sleep(300 * time.Millisecond) }

//go:noinline
func waitInKernel() {
	left := syscall.Timespec{Nsec: 200e6}
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

func main() {
	go awaitWork(make(chan int))
	waitParked()
	waitInKernel()
}
